// Package checks asks jobs for their health and their live versions.
package checks

import (
	"context"
	"errors"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/manifest"
)

// Runners say which hosts may ask a check, best first.
type Runners interface {
	Runners(runOn string, self *instance.Instance) []*instance.Instance
}

// Recall finds the checks of the revision that a job runs.
type Recall interface {
	Checks(*loop.Task, *instance.Instance, *instance.Job) ([]manifest.Check, *manifest.LiveVersion)
}

// Checker keeps nothing itself: what it sees goes to the job.
type Checker struct {
	Runners Runners
	Recall  Recall
	Report  *report.Reporter

	// ahead is set only in the copy that ObserveSoon makes.
	ahead map[string]*early
}

// Answer is a probe's result, masked. A host that cannot be asked gives one that is not OK.
type Answer struct {
	OK                 bool
	Asked, Said, Value string
	RanOn              string
	// Unheard says that the check could not even be asked.
	Unheard bool
	// Undecided says that it was asked, and said neither yes nor no.
	Undecided bool
	// Forbidden says that sshd is why.
	Forbidden bool
}

// Line has the question and the answer.
func (a Answer) Line() string {
	if a.Unheard {
		return report.FirstLine(a.Said)
	}
	return report.FirstLine(a.Asked) + ": " + report.FirstLine(a.Said)
}

// Explains adds the answer to the problem that it caused.
func (a Answer) Explains(problem *report.Problem) *report.Problem {
	problem.Probe = &run.FailedProbe{RanOn: a.RanOn, Asked: a.Asked, Answer: a.Said}
	return problem
}

// Probe asks a check about the instance, from wherever its run_on says.
func (c Checker) Probe(t *loop.Task, i *instance.Instance, probe driver.Probe) Answer {
	runners := c.Runners.Runners(probe.Check.RunOn, i)
	hosts := instance.Hosts(runners)
	firstAnswer := func(ctx context.Context, probe driver.Probe) (Answer, error) {
		reply, from, err := driver.FirstAnswer(ctx, hosts, probe)
		if err != nil {
			return Answer{Asked: "nothing, for want of a connection", Said: err.Error(), RanOn: probe.Check.RunOn, Unheard: true}, err
		}
		return Answer{OK: reply.OK, Undecided: reply.Undecided, Asked: reply.Asked, Said: reply.Said, Value: reply.Value, RanOn: runners[from].Name}, nil
	}
	answer, err := loop.Call(t, firstAnswer, probe)
	if errors.Is(err, driver.ErrLost) {
		answer, _ = loop.Call(t, firstAnswer, probe)
	}
	answer.Forbidden = errors.Is(err, driver.ErrForbidden)
	answer.Asked, answer.Said = c.Report.Mask(answer.Asked), c.Report.Mask(answer.Said)
	return answer
}

// ProbeOn asks a check from the host, whatever its run_on says.
func (c Checker) ProbeOn(t *loop.Task, on *instance.Instance, probe driver.Probe) Answer {
	probe.Check.RunOn = manifest.OnInstance
	return c.Probe(t, on, probe)
}

// Guard is a step's unless as a check.
func Guard(step manifest.Step) manifest.Check {
	return manifest.Check{Run: step.Unless, Timeout: step.Timeout, RunOn: step.RunOn}
}

package rollout

import (
	"errors"
	"slices"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/pass"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/planner"
)

// Foresee judges each group's first batch before any hook has run. It returns the floors that are sure to halt the run.
// Of a gate that is shut it only warns, since a hook may be what opens it. It passes over a group that mayGain capacity from a balancer's turn.
func (with *Roller) Foresee(t *loop.Task, request pass.Pass, plan *planner.Plan, mayGain func(*instance.Group) bool) error {
	var problems []error
	earlierWork := false
	for _, planned := range plan.Groups {
		if len(planned.Batches) == 0 {
			continue
		}
		if mayGain(with.Fleet.Group(planned.Name)) {
			earlierWork = true
			continue
		}
		r := with.newRollout(request, planned, planned.Batches[0].Kind == planner.DeleteBatch)
		problems, earlierWork = append(problems, r.foresee(t, earlierWork)), true
	}
	return errors.Join(problems...)
}

func (r *rollout) foresee(t *loop.Task, earlierWork bool) error {
	if slices.ContainsFunc(r.group.Instances, (*instance.Instance).Pending) {
		return nil // New machines come first, and change the count.
	}
	// An earlier group's update may mend those that answer.
	mayRecover := func(i *instance.Instance) bool {
		return !i.Unreachable() && (i.Unhealthy() || !i.Excluded() && r.with.Pools.Standing(i) != roster.Working)
	}
	if earlierWork && slices.ContainsFunc(r.group.Instances, mayRecover) {
		return nil
	}
	r.repairsFirst()
	slots := r.queue.candidates()
	_, decision := r.decide(slots)
	if decision.verdict == halt {
		return r.tooFewServe(run.PhasePreflight, decision.why)
	}
	// A gate may be a command, which a dry run does not start.
	if decision.verdict != launch || !r.gates.Any() || r.pass.DryRun {
		return nil
	}
	if first := slots[decision.chosen[0]]; first.turn.Disrupts() && !first.turn.Work().Passive() {
		if shut := r.gates.Ask(t, instancesOf([]*slot{first}), nil); shut != nil {
			r.with.Report.Warn(r.group.Place(), "gate %s is shut for %s now (%s); the rollout will wait for it, after any before hooks have run",
				shut.Name(), first.instance().Name, shut.Why())
		}
		r.with.Report.Waited(r.group.Place(), run.PhaseGate)
	}
	return nil
}

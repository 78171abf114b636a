// Package pauses keeps other things quiet during a run, such as a rebalancer, and resumes them however the run ends.
package pauses

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/checks"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

// Record keeps the pauses whose resume is owed.
type Record interface {
	Owed() []string
	OwesThen(name string) bool
	Begin(name string)
	OweResume(name string)
	End(name string)
	OwedFor() map[string][]string
	BeginFor(id, name string)
	EndFor(id, name string)
	Commit(*loop.Task) error
}

// Prober asks a check from a host.
type Prober interface {
	ProbeOn(*loop.Task, *instance.Instance, driver.Probe) checks.Answer
}

// Pauses are those of one run, and those that an earlier one left.
type Pauses struct {
	Fleet  *instance.Fleet
	Record Record
	Prober Prober
	Calls  *call.Caller
	Report *report.Reporter
	// TTL, if set, replaces that of every pause.
	TTL             time.Duration
	SkipUnreachable bool

	known []*pause
	// sharers are by the name of a pause that lasts for one turn.
	sharers map[string]*sharers
}

type pause struct {
	spec  manifest.Pause
	group *instance.Group
	// about is the instance whose turn it lasts for, if any.
	about *instance.Instance
	// asked are the names of the hosts that may have paused. It is nil if an earlier run asked them.
	asked        []string
	stopRenewing func(*loop.Task)
}

// Begin quiets what the deployment and its groups with work name, if pauses are wanted. If one host refuses, so does the run.
func (p *Pauses) Begin(t *loop.Task, plan *planner.Plan, wanted bool) error {
	if wanted {
		if err := p.resumeLeftovers(t); err != nil {
			return err
		}
	}
	owed := p.Record.Owed()
	due := p.due(plan, wanted, owed)
	if len(due) == 0 {
		return nil
	}
	for _, each := range due {
		p.Record.Begin(each.spec.Name)
	}
	if err := p.Record.Commit(t); err != nil {
		return err
	}
	for _, each := range due {
		if !slices.Contains(owed, each.spec.Name) {
			each.asked = []string{}
		}
	}
	for _, each := range due {
		if err := p.begin(t, each); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pauses) begin(t *loop.Task, each *pause) error {
	for _, on := range p.hosts(each) {
		if each.asked != nil {
			each.asked = append(each.asked, on.Name) // A refusal may be a lost answer.
		}
		if problem := p.ask(t, each, on, toPause); problem != nil {
			return problem.WithHint("--no-pause goes on without it")
		}
	}
	p.Report.Tell(report.Place{}, run.Event{Type: run.Paused, Phase: run.PhasePause, Message: fmt.Sprintf("paused %s for up to %s", each.spec.Name, each.spec.TTL)})
	each.stopRenewing = t.Every(each.spec.TTL/3, func(t *loop.Task) { p.askAll(t, each, toRenew) })
	return nil
}

// due notes the pauses that an earlier run left too, and returns those that this one must begin.
func (p *Pauses) due(plan *planner.Plan, wanted bool, owed []string) (due []*pause) {
	consider := func(specs []manifest.Pause, g *instance.Group, needed bool) {
		for _, spec := range specs {
			if spec.PerInstance || p.knows(spec.Name) || !needed && !slices.Contains(owed, spec.Name) {
				continue
			}
			spec.TTL = cmp.Or(p.TTL, spec.TTL)
			each := &pause{spec: spec, group: g}
			p.known = append(p.known, each)
			if needed {
				due = append(due, each)
			}
		}
	}
	d := p.Fleet.Layout.Deployment
	consider(d.Pauses, nil, wanted && plan.HasWork())
	for at, g := range d.Groups {
		consider(g.Pauses, p.Fleet.Group(g.Name), wanted && len(plan.Groups[at].Batches) > 0)
	}
	for _, name := range owed {
		if !p.knows(name) {
			p.Report.Warn(report.Place{}, "an earlier run paused %s, which the manifest no longer has; only its ttl resumes it", name)
			p.Record.End(name)
		}
	}
	return due
}

func (p *Pauses) knows(name string) bool {
	return slices.ContainsFunc(p.known, func(each *pause) bool { return each.spec.Name == name })
}

// Resume follows the run however it went. What fails here only warns, and stays owed.
// stillSucceeds is asked after the resumes, and after any follow-up, since those may break what the final check saw.
func (p *Pauses) Resume(t *loop.Task, stillSucceeds func(*loop.Task) bool) {
	for _, each := range p.known {
		if each.stopRenewing != nil {
			each.stopRenewing(t)
		}
	}
	if len(p.known) == 0 || p.Calls.Lease.Lost() {
		return
	}
	resumed := map[*pause]bool{}
	for _, each := range p.known {
		resumed[each] = p.askAll(t, each, toResume)
		if resumed[each] {
			p.Report.Tell(report.Place{}, run.Event{Type: run.Resumed, Phase: run.PhasePause, Message: "resumed " + each.spec.Name})
		}
	}
	succeeded, followed := stillSucceeds(t), false
	for _, each := range p.known {
		switch owed := each.spec.Then != nil && p.Record.OwesThen(each.spec.Name); {
		case owed && succeeded:
			p.followUp(t, each)
			followed = true
		case owed:
			p.Report.Warn(report.Place{}, "the then of %s did not run, and will not until a run that pauses it succeeds", each.spec.Name)
		}
		if resumed[each] {
			p.Record.End(each.spec.Name)
		} else {
			p.Record.OweResume(each.spec.Name)
		}
	}
	if err := p.Record.Commit(t); err != nil {
		p.Report.Warn(report.Place{}, "the resumes were not recorded, so the next run repeats them: %v", err)
	}
	if followed {
		stillSucceeds(t)
	}
}

func (p *Pauses) followUp(t *loop.Task, each *pause) {
	for _, on := range p.hosts(each) {
		if each.spec.Where != nil {
			if unfit := p.ask(t, each, on, toPick); unfit != nil {
				continue
			}
		}
		if problem := p.ask(t, each, on, toFollowUp); problem != nil {
			p.Report.Warn(report.Place{}, "%v", problem)
		} else {
			p.Report.Tell(report.Place{}, run.Event{Type: run.Resumed, Phase: run.PhasePause, Message: fmt.Sprintf("followed up %s on %s", each.spec.Name, on.Name)})
		}
		return
	}
	p.Report.Warn(report.Place{}, "the then of %s did not run: its where passed on no member", each.spec.Name)
}

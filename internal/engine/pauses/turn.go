package pauses

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/manifest"
)

// sharers are the turns that hold one pause. What it sets may be one flag for the whole cluster, so none resumes while another is at work.
type sharers struct{ working, resuming int }

// ofTurns are the pauses with scope: instance that apply to a group.
func (p *Pauses) ofTurns(g *manifest.Group) []manifest.Pause {
	return slices.DeleteFunc(slices.Concat(p.Fleet.Layout.Deployment.Pauses, g.Pauses), func(spec manifest.Pause) bool { return !spec.PerInstance })
}

// RunOn says that a pause of the instance's turns runs on its own host.
func (p *Pauses) RunOn(i *instance.Instance) bool {
	return slices.ContainsFunc(p.ofTurns(i.Group()), func(spec manifest.Pause) bool { return spec.RunOn == manifest.OnInstance })
}

// Follow says that a resume may come after the instance's watch.
func (p *Pauses) Follow(i *instance.Instance) bool { return len(p.ofTurns(i.Group())) > 0 }

func (p *Pauses) about(i *instance.Instance, spec manifest.Pause) *pause {
	spec.TTL = cmp.Or(p.TTL, spec.TTL)
	return &pause{spec: spec, group: p.Fleet.Group(i.Group().Name), about: i}
}

// hostless says that it runs on its instance, which has no machine to log in to.
func (p *pause) hostless() bool {
	return p.spec.RunOn == manifest.OnInstance && (p.about.Pending() || !p.about.Observed.LogsIn || p.about.Unreachable())
}

// Around pauses before an instance's work if that is wanted, and resumes after it however it ends. A resume that fails fails the turn, and stays owed.
func (p *Pauses) Around(t *loop.Task, i *instance.Instance, wanted bool, work func(*loop.Task) error) error {
	specs := p.ofTurns(i.Group())
	if !wanted {
		owed := p.Record.OwedFor()[i.ID]
		specs = slices.DeleteFunc(specs, func(spec manifest.Pause) bool { return !slices.Contains(owed, spec.Name) })
	}
	if len(specs) == 0 {
		return work(t)
	}
	none := func(such func(*sharers) bool) func() bool {
		return func() bool {
			return !slices.ContainsFunc(specs, func(spec manifest.Pause) bool { return such(p.sharersOf(spec.Name)) })
		}
	}
	count := func(working, resuming int) {
		for _, spec := range specs {
			s := p.sharersOf(spec.Name)
			s.working, s.resuming = s.working+working, s.resuming+resuming
		}
	}
	t.Until(none(func(s *sharers) bool { return s.resuming > 0 }))
	count(1, 0)
	held, err := p.beginFor(t, i, specs)
	if err == nil {
		err = work(t)
	}
	count(-1, 1)
	defer count(0, -1)
	t.Until(none(func(s *sharers) bool { return s.working > 0 }))
	unresumed := p.endFor(t, i.ID, held)
	if err != nil && unresumed != nil {
		p.Report.Warn(i.Place(), "%v", unresumed)
	}
	return cmp.Or(err, unresumed)
}

func (p *Pauses) sharersOf(name string) *sharers {
	if p.sharers == nil {
		p.sharers = map[string]*sharers{}
	}
	if p.sharers[name] == nil {
		p.sharers[name] = &sharers{}
	}
	return p.sharers[name]
}

// beginFor returns those that may have paused. A refusal may be a lost answer, so that one is among them.
func (p *Pauses) beginFor(t *loop.Task, i *instance.Instance, specs []manifest.Pause) (held []*pause, err error) {
	for _, spec := range specs {
		each := p.about(i, spec)
		if each.hostless() {
			p.Report.Warn(i.Place(), "%s is not paused: it runs on the instance, which cannot be reached", spec.Name)
			if slices.Contains(p.Record.OwedFor()[i.ID], spec.Name) {
				held = append(held, each) // The turn may give it a machine.
			}
			continue
		}
		p.Record.BeginFor(i.ID, spec.Name)
		if err := p.Record.Commit(t); err != nil {
			return held, err
		}
		held = append(held, each)
		if problem := p.askAny(t, each, toPause); problem != nil {
			return held, problem.WithHint("--no-pause goes on without it")
		}
		p.Report.Tell(i.Place(), run.Event{Type: run.Paused, Phase: run.PhasePause, Message: "paused " + spec.Name + " for " + i.Name})
		each.stopRenewing = t.Every(each.spec.TTL/3, func(t *loop.Task) {
			if problem := p.askAny(t, each, toRenew); problem != nil {
				p.Report.Warn(i.Place(), "%v", problem)
			}
		})
	}
	return held, nil
}

func (p *Pauses) endFor(t *loop.Task, id string, held []*pause) error {
	var problems []error
	for _, each := range slices.Backward(held) {
		if each.stopRenewing != nil {
			each.stopRenewing(t)
		}
		if p.Calls.Lease.Lost() {
			continue
		}
		each.about = cmp.Or(p.Fleet.Find(id), each.about) // It may be on a new machine.
		if each.hostless() {
			p.Report.WarnOnce(each.place(), "%s is still paused: it runs on the instance, which cannot be reached", each.spec.Name)
			continue
		}
		if problem := p.askAny(t, each, toResume); problem != nil {
			problems = append(problems, problem.WithHint("the next deploy resumes it"))
			continue
		}
		p.Record.EndFor(id, each.spec.Name)
		p.Report.Tell(each.about.Place(), run.Event{Type: run.Resumed, Phase: run.PhasePause, Message: "resumed " + each.spec.Name + " for " + each.about.Name})
	}
	if len(held) > 0 && !p.Calls.Lease.Lost() {
		problems = append(problems, p.Record.Commit(t))
	}
	return cmp.Or(problems...)
}

// askAny stops at the first host that agrees. The instance's own is tried last, since its turn takes it down.
func (p *Pauses) askAny(t *loop.Task, each *pause, r request) *report.Problem {
	var fit, others []*instance.Instance
	for _, on := range p.Fleet.Runners(each.spec.RunOn, each.about) {
		switch {
		case on.Pending() || on.Unreachable():
		case on == each.about || on.Progress.InFlight || on.Excluded():
			others = append(others, on)
		default:
			fit = append(fit, on)
		}
	}
	const mostTried = 3
	hosts := slices.Concat(fit, others)
	problem := p.Report.Problem(each.place(), run.PhasePause, "could not %s %s: no host of %s can be reached", r.verb, each.spec.Name, each.spec.RunOn)
	for _, on := range hosts[:min(len(hosts), mostTried)] {
		if problem = p.ask(t, each, on, r); problem == nil {
			break
		}
	}
	return problem
}

// resumeLeftovers undoes what the turns of an earlier run left set. That comes first, since it may be what keeps a gate shut.
// It is an error if one stays set, unless its host is out of reach.
func (p *Pauses) resumeLeftovers(t *loop.Task) error {
	owed := p.Record.OwedFor()
	var problems []error
	for _, id := range slices.Sorted(maps.Keys(owed)) {
		i := p.Fleet.Find(id)
		var specs []manifest.Pause
		if i != nil {
			specs = p.ofTurns(i.Group())
		}
		for _, name := range owed[id] {
			at := slices.IndexFunc(specs, func(spec manifest.Pause) bool { return spec.Name == name })
			if at < 0 {
				p.Report.Warn(report.Place{}, "an earlier run paused %s for %s, and one of them is no longer known; only its ttl resumes it", name, id)
				p.Record.EndFor(id, name)
				continue
			}
			problems = append(problems, p.endFor(t, id, []*pause{p.about(i, specs[at])}))
		}
	}
	return errors.Join(problems...)
}

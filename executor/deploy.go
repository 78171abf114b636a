package executor

import (
	"context"

	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/planner"
)

// deploy is a whole run, in order.
func (r *run) deploy(t *loop.Task) {
	if r.opts.DryRun {
		r.dryRun(t)
		return
	}
	defer r.endIfStopped()
	if !r.acquireLease(t) {
		return
	}
	if r.prepare(t) && r.confirm(t) && r.begin(t) {
		r.roll(t)
		r.assert(t)
		r.conclude(t)
	}
	r.releaseLease(t)
}

func (r *run) dryRun(t *loop.Task) {
	if r.prepare(t) {
		r.saveCache(t)
		r.end(Succeeded, "")
	}
	r.endIfStopped()
}

// prepare reads the hosts, runs the preflight and plans.
func (r *run) prepare(t *loop.Task) bool {
	if !r.survey(t) || !r.preflight(t) {
		return false
	}
	plan, err := planner.Compile(r.deployment, r.snapshot(), r.opts.Options)
	if err != nil {
		return r.refuse(r.failure(place{}, PhasePreflight, "%v", err))
	}
	r.plan = plan
	for _, group := range plan.Groups {
		for _, batch := range group.Batches {
			for _, work := range batch.Instances {
				r.members[work.ID].hasWork = true
			}
		}
	}
	r.emit(Event{Type: Planned, Plan: plan})
	return true
}

func (r *run) confirm(t *loop.Task) bool {
	if r.opts.Confirm == nil || !r.plan.HasWork() {
		return true
	}
	var answered, agreed bool
	var err error
	t.Go(func(t *loop.Task) {
		agreed, err = loop.Call(t, r.opts.Confirm, r.plan)
		answered = true
	})
	t.Until(func() bool { return answered || r.stopping })
	switch {
	case r.stopping:
		return false
	case err != nil:
		r.end(Refused, "the plan was not confirmed: "+err.Error())
	case !agreed:
		r.end(Refused, "the plan was not confirmed")
	}
	return agreed && err == nil
}

// begin stores what must outlive a crash before anything changes: the revision, the members and new secrets.
func (r *run) begin(t *loop.Task) bool {
	if r.stopping {
		return false
	}
	if err := r.saveRevision(t); err != nil {
		return r.refuse(r.failure(place{}, PhaseRecord, "the state store cannot be written: %v", err))
	}
	if err := r.recordIntent(t); err != nil {
		return r.refuse(r.failure(place{}, PhaseRecord, "%v", err))
	}
	_, err := loop.Call(t, func(context.Context, struct{}) (struct{}, error) {
		return struct{}{}, r.deployment.SaveGenerated()
	}, struct{}{})
	if err != nil {
		return r.refuse(r.failure(place{}, PhaseRecord, "%v", err))
	}
	return true
}

// roll goes through the groups in order. Adjacent ones that are not serial go side by side.
func (r *run) roll(t *loop.Task) {
	if !r.plan.HasWork() {
		return
	}
	stopGuard := t.Every(guardInterval, r.guardDrains)
	r.runHooks(t, nil, r.plan.Before, r.deployment.Before, true)

	var together []*rollout
	flush := func() {
		loop.Each(t, together, len(together), func(t *loop.Task, g *rollout) { g.roll(t) })
		together = nil
	}
	for i, planned := range r.plan.Groups {
		g := &rollout{run: r, group: r.groups[i], plan: planned}
		alone := planned.Serial && (len(g.group.Jobs) > 0 || len(planned.Before)+len(planned.After) > 0)
		if alone {
			flush()
		}
		together = append(together, g)
		if alone {
			flush()
		}
	}
	flush()

	if len(r.failures) == 0 {
		r.runHooks(t, nil, r.plan.After, r.deployment.After, false)
	}
	stopGuard(t)
	r.guardDrains(t)
	r.discardStaged(t)
}

// conclude settles the outcome, and records it.
func (r *run) conclude(t *loop.Task) {
	switch skipped := r.skipped(); {
	case r.stopping:
		r.end(Interrupted, "interrupted; instances in flight were finished")
	case r.halted != "":
		r.end(RolloutFailed, r.halted)
	case len(r.failures) > 0:
		r.end(RolloutFailed, r.failureSummary())
	case skipped > 0:
		r.end(WorkLeft, "skipped "+count(skipped, "unreachable host"))
	default:
		r.end(Succeeded, "")
	}
	if !r.lease.lost {
		r.recordOutcome(t)
		r.saveCache(t)
	}
}

func (r *run) endIfStopped() {
	if r.outcome == "" && r.stopping {
		r.end(Interrupted, "interrupted before any change")
	}
}

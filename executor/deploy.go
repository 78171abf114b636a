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
	r.underLease(t, func() {
		r.converge(t)
		r.rollBackOnFailure(t)
	})
}

// underLease does work that changes the fleet, and then whatever must follow it however it went.
func (r *run) underLease(t *loop.Task, work func()) {
	if !r.locate(t) || !r.acquireLease(t) {
		return
	}
	work()
	if r.begun {
		r.conclude()
	}
	r.resume(t)
	if r.begun && !r.lease.lost {
		r.recordOutcome(t)
	}
	r.closeJournal(t)
	r.releaseLease(t)
}

// converge brings the fleet to the revision that the run is aimed at.
func (r *run) converge(t *loop.Task) {
	if r.prepare(t) && r.confirm(t) && r.stageRollback(t) && r.pause(t) && r.begin(t) {
		r.rollOut(t)
		r.assert(t)
	}
}

func (r *run) dryRun(t *loop.Task) {
	if r.prepare(t) {
		r.saveCache(t)
		r.end(Succeeded, "")
	}
}

// prepare reads the hosts, plans, and runs the preflight.
func (r *run) prepare(t *loop.Task) bool {
	if !r.survey(t) || !r.makePlan(t) {
		return false
	}
	r.shown = r.plan
	event := Event{Type: Planned, Plan: r.plan}
	if r.plan.HasWork() && !r.deleting {
		event.From, event.To = r.pastRevision(t, r.baseRevision()).deployment, r.deployment
	}
	r.emit(event)
	r.warnOfNoWayBack(t)
	r.warnOfNoStop()
	return true
}

// baseRevision is what the changes of a plan are told against.
func (r *run) baseRevision() string {
	if r.rollback != nil {
		return r.record.Revision
	}
	return r.record.LastVerified()
}

func (r *run) makePlan(t *loop.Task) bool {
	have := r.snapshot()
	plan, err := planner.Compile(r.written, have, r.opts.Options)
	if err != nil {
		return r.refuse(r.failure(place{}, PhasePreflight, "%v", err))
	}
	r.plan = plan
	for work := range plan.Work() {
		r.memberFor(work).hasWork = true
	}
	return r.preflight(t)
}

func (r *run) confirm(t *loop.Task) bool {
	if r.opts.Confirm == nil || !r.plan.HasWork() {
		return true
	}
	agreed, err := await(r, t, r.opts.Confirm, r.plan)
	switch {
	case agreed || r.stopping:
	case r.begun:
		r.stoppedAt = "the rest was not confirmed"
	case err != nil:
		r.end(Refused, "the plan was not confirmed: "+err.Error())
	default:
		r.end(Refused, "the plan was not confirmed")
	}
	return agreed
}

// agreed puts a question to the operator, if there is one.
func (r *run) agreed(t *loop.Task, question string) bool {
	if r.opts.Ask == nil {
		return true
	}
	agreed, _ := await(r, t, r.opts.Ask, r.deployment.Mask(question))
	return agreed
}

// await waits for the operator's answer. An interrupt is a no.
func await[Question any](r *run, t *loop.Task, ask func(context.Context, Question) (bool, error), question Question) (bool, error) {
	var answered, agreed bool
	var err error
	t.Go(func(t *loop.Task) {
		agreed, err = loop.Call(t, ask, question)
		answered = true
	})
	t.Until(func() bool { return answered || r.stopping })
	return agreed && err == nil && !r.stopping, err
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
		return struct{}{}, r.written.SaveGenerated()
	}, struct{}{})
	if err != nil {
		return r.refuse(r.failure(place{}, PhaseRecord, "%v", err))
	}
	r.begun = true
	r.openJournal(t)
	loop.Each(t, r.managed, fanOut, func(t *loop.Task, m *member) {
		if m.renamedFrom() != "" {
			r.abort(r.rename(t, m))
		}
	})
	r.abort(r.sweep(t))
	return true
}

// conclude settles the outcome.
func (r *run) conclude() {
	switch skipped := r.skipped(); {
	case r.stopping:
		r.end(Interrupted, "interrupted; instances in flight were finished")
	case r.automaticRollback():
		r.end(RolloutFailed, r.rollback.cause+"; "+r.rollbackSummary())
	case r.halted != "":
		r.end(RolloutFailed, r.halted)
	case len(r.failures) > 0:
		r.end(RolloutFailed, r.failureSummary())
	case r.stoppedAt != "":
		r.end(WorkLeft, r.stoppedAt)
	case skipped > 0:
		r.end(WorkLeft, "skipped "+count(skipped, "unreachable host"))
	default:
		r.end(Succeeded, "")
	}
}

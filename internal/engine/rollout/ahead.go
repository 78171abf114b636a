package rollout

import (
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/update"
	"github.com/fleetplan/fleetplan/internal/loop"
)

// awaitClosing waits for a batch that is back in service to close its ledgers. The look at the group and the next
// batch's holds do not depend on that, so they share its round trip. Nothing is done ahead of a bake.
func (r *rollout) awaitClosing(t *loop.Task) {
	q := r.queue
	if len(q.closing) == 0 || len(q.inFlight) > 0 {
		return
	}
	switch next := q.candidates(); {
	case r.over() || len(r.unbaked) > 0 || slices.ContainsFunc(q.closing, (*slot).bakes):
	case len(q.waiting)+len(q.returned) == 0 && r.with.LastClosing != nil:
		r.with.LastClosing(t)
	case r.followsAtOnce(next):
		acting := instancesOf(slices.DeleteFunc(next, func(s *slot) bool { return s.turn.Work().Passive() }))
		t.Both(r.lookAfterBatch, func(t *loop.Task) { r.with.Lease.Reserve(t, acting) })
	}
	t.Until(func() bool { return len(q.closing) == 0 })
}

// followsAtOnce says that no question or prepare step comes before the turns, since the look must come after those.
func (r *rollout) followsAtOnce(next []*slot) bool {
	return len(next) > 0 && !r.pass.Pacing.Supervised() && !slices.ContainsFunc(next, func(s *slot) bool { return s.turn.Prepares() })
}

// earlyLead is how long before its batch's end an answer of an early look may have come.
const earlyLead = 150 * time.Millisecond

// earlyLook is a look at the others that shares its round trips with the look that ends a batch's watch. It comes after all of the batch's changes.
type earlyLook struct {
	// ended is what the queue will have counted once that batch has ended.
	ended int
	// seen are the others that it asks, and the turns in flight, whose health is what their watch sees.
	seen []*instance.Instance
	// outdated says that some watch went on after all.
	running, outdated bool
}

func (e *earlyLook) await(t *loop.Task) { t.Until(func() bool { return !e.running }) }

// stands says that it found nothing wrong, and is as good as one made now.
func (e *earlyLook) stands(now time.Time, ended int) bool {
	return e.ended == ended && !e.outdated && !slices.ContainsFunc(e.seen, func(i *instance.Instance) bool {
		return i.Failing() || now.Sub(i.Observed.ProbedAt) > earlyLead
	})
}

// deciding starts the batch's one early look, once every turn in flight is deciding.
func (r *rollout) deciding(t *loop.Task, turn *update.Turn) (decided func(passed bool)) {
	q, s := r.queue, r.queue.slotOf(turn)
	if s == nil || !r.endsWithWatch() || !r.asksOthersAtOnce() {
		return func(bool) {}
	}
	s.deciding = true
	ended := q.ended + len(q.inFlight)
	if r.early.ended != ended && !slices.ContainsFunc(q.inFlight, func(s *slot) bool { return !s.deciding }) {
		others := r.othersToProbe()
		r.early = earlyLook{ended: ended, seen: slices.Concat(others, instancesOf(q.inFlight)), running: true}
		t.Go(func(t *loop.Task) {
			loop.Each(t, others, call.FanOut, r.with.Checker.ObserveHealth)
			r.early.running = false
		})
	}
	return func(passed bool) { s.deciding, r.early.outdated = false, r.early.outdated || !passed }
}

// endsWithWatch says that a batch follows, and that neither a pool, a gate nor a provider has a say in between.
func (r *rollout) endsWithWatch() bool {
	return len(r.queue.waiting) > 0 && !r.queue.slides && len(r.group.Spec.Pools) == 0 && !r.gates.Any() && !r.group.Autoscaled()
}

// asksOthersAtOnce says that no answer waits for another. If some did, the first would be stale, and all would be asked twice.
func (r *rollout) asksOthersAtOnce() bool {
	return len(r.group.Instances)-len(r.queue.inFlight) <= call.FanOut
}

// lookAfterBatch goes by the early look, if that stands.
func (r *rollout) lookAfterBatch(t *loop.Task) {
	r.early.await(t)
	if r.early.stands(t.Now(), r.queue.ended) {
		r.evidence.at, r.evidence.ended = t.Now(), r.queue.ended
	}
	r.look(t)
}

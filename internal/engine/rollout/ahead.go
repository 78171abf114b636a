package rollout

import (
	"slices"
	"time"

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

// earlyLook is a look at the others that shares its round trips with the look that ends a batch's watch. It comes after all of the batch's changes.
type earlyLook struct {
	// ended is what the queue will have counted once that batch has ended.
	ended int
	at    time.Time
	// outdated says that some watch went on after all.
	running, outdated bool
}

func (e *earlyLook) await(t *loop.Task) { t.Until(func() bool { return !e.running }) }

// deciding starts the batch's one early look, once every turn in flight is deciding.
func (r *rollout) deciding(t *loop.Task, turn *update.Turn) (decided func(passed bool)) {
	q, s := r.queue, r.queue.slotOf(turn)
	if s == nil || !r.endsWithWatch() {
		return func(bool) {}
	}
	s.deciding = true
	ended := q.ended + len(q.inFlight)
	if r.early.ended != ended && !slices.ContainsFunc(q.inFlight, func(s *slot) bool { return !s.deciding }) {
		r.early = earlyLook{ended: ended, running: true}
		t.Go(func(t *loop.Task) {
			r.probeOthers(t)
			r.early.at, r.early.running = t.Now(), false
		})
	}
	return func(passed bool) { s.deciding, r.early.outdated = false, r.early.outdated || !passed }
}

// endsWithWatch says that a batch follows, and that neither a pool, a gate nor a provider has a say in between.
func (r *rollout) endsWithWatch() bool {
	return len(r.queue.waiting) > 0 && !r.queue.slides && len(r.group.Spec.Pools) == 0 && !r.gates.Any() && !r.group.Autoscaled()
}

// lookAfterBatch goes by the early look, if that stands. The batch's own health is what its watch saw.
func (r *rollout) lookAfterBatch(t *loop.Task) {
	r.early.await(t)
	if r.early.ended == r.queue.ended && !r.early.outdated {
		r.evidence.at, r.evidence.ended = r.early.at, r.early.ended
	}
	r.look(t)
}

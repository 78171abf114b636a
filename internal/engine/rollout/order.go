package rollout

import (
	"slices"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/gates"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/planner"
)

// mostAskedToYield bounds the questions after one refusal. The next refusal goes on where these ended.
const mostAskedToYield = 8

// order is what a rollout has done to the order of its plan.
type order struct {
	// rolesKnown says that update.last has been asked since a turn last began or ended.
	rolesKnown bool
	ended      int
	// promoted are the instances that a refused one has yielded to. Each is so only once, or two could yield to each other for ever.
	promoted map[string]bool
	cursor   int
}

func (s *slot) last() bool { return s.instance().Observed.Last && !s.batch.Repair }

// ordinary says that the turn takes out an instance that is to stay.
func (s *slot) ordinary() bool {
	return !s.turn.Work().Passive() && s.batch.Kind != planner.DeleteBatch
}

// mayShare says that two turns may be in flight together.
func (s *slot) mayShare(other *slot) bool {
	return !s.turn.Work().ChangesMembers() && !other.turn.Work().ChangesMembers() && s.last() == other.last()
}

// swap has two turns change places in the plan. A canary's place stays a canary's.
func swap(a, b *slot) {
	a.turn, b.turn = b.turn, a.turn
	a.batch.Zone, b.batch.Zone = b.batch.Zone, a.batch.Zone
	a.batch.Repair, b.batch.Repair = b.batch.Repair, a.batch.Repair
}

// rolesLast asks update.last of those that wait, and puts those on which it passes behind the others.
func (r *rollout) rolesLast(t *loop.Task) {
	if r.group.Spec.Update.Last == nil || r.order.rolesKnown && r.order.ended == r.queue.ended {
		return
	}
	r.order.rolesKnown, r.order.ended = true, r.queue.ended
	waiting := slices.DeleteFunc(slices.Clone(r.queue.waiting), func(s *slot) bool { return !s.ordinary() })
	loop.Each(t, instancesOf(waiting), call.FanOut, r.with.Checker.ObserveLast)
	for _, name := range r.queue.lastBehind() {
		r.with.Report.Tell(r.group.Place(), run.Event{Type: run.Reordered, Phase: run.PhaseGate, Message: "update.last passes on " + name + ", so it goes last"})
	}
}

// lastBehind names those that it has moved. All others keep their order, and move up.
func (q *queue) lastBehind() (moved []string) {
	slots := slices.DeleteFunc(slices.Clone(q.waiting), func(s *slot) bool { return !s.ordinary() })
	end := len(slots)
	for at := len(slots) - 1; at >= 0; at-- {
		if !slots[at].last() {
			continue
		}
		if end--; at < end {
			moved = append(moved, slots[at].instance().Name)
		}
		for next := at; next < end; next++ {
			swap(slots[next], slots[next+1])
		}
	}
	return moved
}

// yield gives a refused turn's place to one that the gates accept, such as that of a member which is down. It says whether it did.
func (r *rollout) yield(t *loop.Task, shut *gates.Shut) bool {
	q := r.queue
	if len(q.inFlight)+len(q.returned) > 0 || len(q.waiting) < 2 {
		return false
	}
	head, others := q.waiting[0], slices.Clone(q.waiting[len(q.candidates()):])
	accepts := func(s *slot) bool {
		// One that an earlier turn left down needs no permission.
		return !s.turn.Disrupts() || shut.JudgesEach() && r.gates.Ask(t, append(instancesOf([]*slot{s}), r.alsoLeaving()...), nil) == nil
	}
	for range min(len(others), mostAskedToYield) {
		s := others[r.order.cursor%len(others)]
		r.order.cursor++
		if r.over() || !r.mayGoInPlaceOf(s, head) || !accepts(s) {
			continue
		}
		if accepts(head) {
			return false // The gate has just opened for all.
		}
		r.with.Report.Tell(r.group.Place(), run.Event{
			Type: run.Reordered, Phase: run.PhaseGate,
			Message: "gate " + shut.Name() + " refuses " + head.instance().Name + " and accepts " + s.instance().Name + ", which goes first",
		})
		r.order.promoted[s.instance().ID] = true
		swap(head, s)
		return true
	}
	return false
}

// repairsFirst leaves for last those whose substitutes serve, since their turns may need the room that the others make.
func (r *rollout) repairsFirst() (newly []*slot) {
	newly = r.queue.repairsFirst(r.broken)
	r.queue.repairsFirst(func(s *slot) bool { return r.broken(s) && !r.with.Pools.SubstituteServes(s.instance()) })
	return newly
}

// mayGoInPlaceOf keeps to the other rules of order: repairs first, roles and the leader last, and the floor.
func (r *rollout) mayGoInPlaceOf(s, head *slot) bool {
	i := s.instance()
	if s.turn.Work().Passive() || r.order.promoted[i.ID] || s.last() && !head.last() || r.broken(head) && !r.broken(s) {
		return false
	}
	_, decision := r.decide([]*slot{s})
	return decision.verdict == launch && i.Name != r.group.Leader
}

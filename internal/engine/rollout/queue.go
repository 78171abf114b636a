package rollout

import (
	"slices"

	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/update"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/planner"
)

// slot is a turn's place in the plan.
type slot struct {
	turn  *update.Turn
	batch planner.Batch
	// number counts the group's batches from 1.
	number int
	// admitted is what the instance was when it was last let go. endangers are the neighbours that its deletion counts as out.
	admitted  candidate
	endangers []*instance.Instance
	// checked says that the turn has passed the last check once, and has acted since.
	checked bool
	// deciding says that the turn has made its changes, and awaits a look that ends its watch if it passes.
	deciding bool
}

func (s *slot) instance() *instance.Instance { return s.turn.Instance() }
func (s *slot) canary() bool                 { return s.batch.Kind == planner.CanaryBatch }

func instancesOf(lists ...[]*slot) (instances []*instance.Instance) {
	for _, s := range slices.Concat(lists...) {
		instances = append(instances, s.instance())
	}
	return instances
}

// queue is a group's turns that have not ended, and the window that they pass through.
type queue struct {
	// slides says that a turn may start as soon as another has ended, and not only after its whole batch.
	slides            bool
	waiting, inFlight []*slot
	// returned are back in service, and wait for the gates.
	returned []*slot
	// closing are back in service, and write the end of their turns to their ledgers.
	closing []*slot
	// ended counts the turns that are no longer in flight.
	ended int
	// launches counts, by a batch's number, the times that some of it has left.
	launches map[int]int
	// atGate counts the turns in flight that wait for the gates to let them go.
	atGate int
}

func (q *queue) empty() bool {
	return len(q.waiting)+len(q.inFlight)+len(q.returned)+len(q.closing) == 0
}

// slotOf is nil for a turn that is not in flight, such as a substitute's.
func (q *queue) slotOf(turn *update.Turn) *slot {
	for _, s := range q.inFlight {
		if s.turn == turn {
			return s
		}
	}
	return nil
}

func (q *queue) hasCanary() bool {
	return slices.ContainsFunc(slices.Concat(q.waiting, q.inFlight, q.returned, q.closing), (*slot).canary)
}

// room is how many more turns may start now.
func (q *queue) room() int {
	if len(q.waiting) == 0 {
		return 0
	}
	next := q.waiting[0].batch
	if len(q.inFlight) > 0 && (!q.slides || !next.Continues(q.inFlight[0].batch) || !q.waiting[0].mayShare(q.inFlight[0])) {
		return 0
	}
	return next.MaxInFlight - len(q.inFlight)
}

// candidates are the turns at the head that the window has room for.
func (q *queue) candidates() []*slot {
	if q.room() <= 0 {
		return nil
	}
	head, n := q.waiting[0], 1
	for n < min(q.room(), len(q.waiting)) {
		next := q.waiting[n]
		sameBatch := next.number == head.number && next.batch.Repair == head.batch.Repair && next.batch.Zone == head.batch.Zone
		if !sameBatch && (!q.slides || !next.batch.Continues(head.batch)) || !next.mayShare(head) {
			break
		}
		n++
	}
	return slices.Clone(q.waiting[:n])
}

func (q *queue) remove(slots ...*slot) {
	q.waiting = slices.DeleteFunc(q.waiting, func(s *slot) bool { return slices.Contains(slots, s) })
}

// launch puts turns in flight. It returns which part of their batch they are, or 0 if they are all of it.
func (q *queue) launch(slots []*slot) (part int) {
	q.remove(slots...)
	q.inFlight = append(q.inFlight, slots...)
	for at, s := range slots {
		// A sliding window may take the start of the next batch along.
		if at == 0 || s.number != slots[at-1].number {
			q.launches[s.number]++
		}
	}
	number := slots[0].number
	if q.launches[number] == 1 && !slices.ContainsFunc(q.waiting, func(s *slot) bool { return s.number == number }) {
		return 0
	}
	return q.launches[number]
}

// end takes a turn out of flight.
func (q *queue) end(s *slot, ending update.Ending) {
	q.inFlight = slices.DeleteFunc(q.inFlight, func(other *slot) bool { return other == s })
	q.ended++
	switch ending {
	case update.Postponed:
		q.waiting = slices.Insert(q.waiting, 0, s)
	case update.AwaitsGates:
		q.returned = append(q.returned, s)
	case update.Closing:
		q.closing = append(q.closing, s)
	case update.Concluded:
	}
}

// awaitEnd waits for a turn in flight to end. Turns have deadlines of their own.
func (q *queue) awaitEnd(t *loop.Task) {
	ended := q.ended
	t.Until(func() bool { return q.ended != ended })
}

// repairsFirst moves the broken to the head. It returns those that have broken since the plan was made, each only once.
func (q *queue) repairsFirst(broken func(*slot) bool) (newly []*slot) {
	if len(q.waiting) == 0 {
		return nil
	}
	head := *q.waiting[0]
	var repairs, others []*slot
	for _, s := range q.waiting {
		if s.turn.Work().Passive() || s.batch.Kind == planner.DeleteBatch || !broken(s) {
			others = append(others, s)
			continue
		}
		if !s.batch.Repair {
			newly = append(newly, s)
		}
		if !s.batch.Repair || len(others) > 0 {
			s.batch, s.number = head.batch, head.number
			s.batch.Repair, s.batch.Zone = true, ""
		}
		repairs = append(repairs, s)
	}
	q.waiting = slices.Concat(repairs, others)
	return newly
}

// putLast lets the named instance change places with those behind it that are otherwise its equals.
// It says whether it waits for an ordinary turn, and whether it moved.
func (q *queue) putLast(name string, rank func(id string) int) (waits, moved bool) {
	first := slices.IndexFunc(q.waiting, func(s *slot) bool { return s.instance().Name == name })
	if first < 0 || q.waiting[first].batch.Repair || q.waiting[first].turn.Work().Passive() {
		return false, false
	}
	last := q.waiting[first].instance()
	for at := first; at+1 < len(q.waiting); at++ {
		this, next := q.waiting[at], q.waiting[at+1]
		other := next.instance()
		if next.turn.Work().Passive() || next.last() != this.last() || other.Wanted.Spec.Host.AZ != last.Wanted.Spec.Host.AZ || rank(other.ID) != rank(last.ID) {
			break
		}
		this.turn, next.turn, moved = next.turn, this.turn, true
	}
	return true, moved
}

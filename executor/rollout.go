package executor

import (
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/planner"
)

// rollout is one group's way through its batches.
type rollout struct {
	*run
	group *group
	plan  planner.Group

	queue  []*turn
	flying []*turn
	// returned are back in service, and wait for the gates.
	returned []*turn
	gateWait *gateWait
	// landings counts the turns that have ended, and spent those that failed.
	landings, spent int
	// evidence is when the group's health was last looked at, and at how many landings.
	evidence struct {
		at       time.Time
		landings int
	}
}

func (g *rollout) place() place { return place{group: g.group.Name} }

func (g *rollout) roll(t *loop.Task) {
	g.runHooks(t, g.group, g.plan.Before, g.group.Before, true)
	for number, batch := range g.plan.Batches {
		for _, work := range batch.Instances {
			g.queue = append(g.queue, &turn{rollout: g, member: g.members[work.ID], work: work, batch: batch, number: number + 1})
		}
	}
	g.evidence.at = g.surveyedAt

	for !g.over() {
		t.Until(func() bool {
			return g.over() || len(g.returned) > 0 && g.slides() || len(g.flying) == 0 || g.room() > 0
		})
		if len(g.flying) == 0 || g.slides() {
			g.resync(t)
		}
		if len(g.queue)+len(g.flying)+len(g.returned) == 0 {
			break
		}
		if !g.over() && len(g.returned) == 0 && g.room() > 0 {
			g.admit(t)
		}
	}
	t.Until(func() bool { return len(g.flying) == 0 })
	g.resync(t)

	if g.spent == 0 {
		g.runHooks(t, g.group, g.plan.After, g.group.After, false)
	}
}

func (g *rollout) slides() bool { return g.plan.Window == planner.Sliding }

// room is how many more turns may start now.
func (g *rollout) room() int {
	if len(g.queue) == 0 {
		return 0
	}
	next := g.queue[0].batch
	if len(g.flying) > 0 && (!g.slides() || !next.Continues(g.flying[0].batch)) {
		return 0
	}
	return next.MaxInFlight - len(g.flying)
}

// candidates are the turns at the head of the queue that the window has room for.
func (g *rollout) candidates() []*turn {
	if g.room() <= 0 {
		return nil
	}
	head, n := g.queue[0], 1
	for n < min(g.room(), len(g.queue)) {
		next := g.queue[n]
		sameBatch := next.number == head.number && next.batch.Repair == head.batch.Repair
		if !sameBatch && (!g.slides() || !next.batch.Continues(head.batch)) {
			break
		}
		n++
	}
	return slices.Clone(g.queue[:n])
}

// admit starts as many candidates as may go. If none may, it waits for a reason to try again.
func (g *rollout) admit(t *loop.Task) {
	if g.stage(t, g.candidates()); !g.refresh(t) {
		return
	}
	g.repairsFirst()
	turns := g.candidates()
	if len(turns) == 0 || slices.ContainsFunc(turns, func(u *turn) bool { return !u.staged }) {
		return
	}
	landings := g.landings
	if turns = g.withinCapacity(t, turns); len(turns) == 0 {
		return
	}
	asked := t.Now()
	turns, shut := g.throughGates(t, turns)
	if len(turns) == 0 {
		if !g.over() {
			g.awaitGate(t, shut, asked, "to let an instance go")
		}
		return
	}
	g.gateWait = nil
	if !g.recordDrains(t, turns) {
		return
	}
	// A slow gate, or a turn that ended meanwhile, may have outdated the evidence.
	if landings != g.landings || !g.refresh(t) || len(g.returned) > 0 {
		return
	}
	if turns = g.withinCapacity(t, turns); len(turns) > 0 && !g.over() {
		g.launch(t, turns)
	}
}

func (g *rollout) stage(t *loop.Task, turns []*turn) {
	loop.Each(t, turns, fanOut, func(t *loop.Task, u *turn) {
		if u.work.Action == planner.Adopt {
			u.staged = true
		}
		if u.staged || g.over() {
			return
		}
		if failure := g.stageMember(t, u.member, u.work.Jobs); failure != nil {
			g.dequeue([]*turn{u})
			g.land(u, failure)
		}
	})
}

// repairsFirst moves instances that have broken since the plan was made to the head of the queue.
func (g *rollout) repairsFirst() {
	if len(g.queue) == 0 {
		return
	}
	head := *g.queue[0]
	var repairs, others []*turn
	for _, u := range g.queue {
		if !u.batch.Repair && u.work.Action != planner.Adopt && u.standing() == roster.Broken {
			u.batch, u.number = head.batch, head.number
			u.batch.Repair, u.batch.Zone = true, ""
		}
		if u.batch.Repair && (len(others) == 0 || u.standing() == roster.Broken) {
			repairs = append(repairs, u)
		} else {
			others = append(others, u)
		}
	}
	g.queue = append(repairs, others...)
}

// recordDrains writes the intent to drain to the anchors, ahead of the drain.
func (g *rollout) recordDrains(t *loop.Task, turns []*turn) bool {
	if !slices.ContainsFunc(turns, (*turn).drains) {
		return true
	}
	for _, m := range g.group.members {
		g.markDrained(m, m.inFlight || g.drainedByUs(m))
	}
	for _, u := range turns {
		g.markDrained(u.member, u.drains() || g.drainedByUs(u.member))
	}
	if err := g.commit(t); err != nil {
		g.abort(g.failure(g.place(), PhaseRecord, "%v", err))
		return false
	}
	return true
}

func (g *rollout) launch(t *loop.Task, turns []*turn) {
	batch := &Batch{Number: turns[0].number, Of: len(g.plan.Batches), Kind: turns[0].batch.Kind}
	for _, u := range turns {
		batch.Instances = append(batch.Instances, u.id)
	}
	g.tell(g.place(), Event{Type: BatchStarted, Batch: batch})
	g.dequeue(turns)
	for _, u := range turns {
		g.flying = append(g.flying, u)
		u.inFlight, g.busyHosts[u.machine] = true, true
		t.Go(u.fly)
	}
}

func (g *rollout) dequeue(turns []*turn) {
	g.queue = slices.DeleteFunc(g.queue, func(u *turn) bool { return slices.Contains(turns, u) })
}

// fly takes one turn, and tells the rollout how it went.
func (u *turn) fly(t *loop.Task) {
	g := u.rollout
	ended, failure := u.take(t)
	g.flying = slices.DeleteFunc(g.flying, func(other *turn) bool { return other == u })
	u.inFlight = false
	delete(g.busyHosts, u.machine)
	g.landings++
	switch ended {
	case postponed:
		g.queue = slices.Insert(g.queue, 0, u)
	case awaitsGates:
		g.returned = append(g.returned, u)
	case concluded:
		g.land(u, failure)
	}
}

// land ends a turn. A failure, of whatever phase, spends the group's budget.
func (g *rollout) land(u *turn, failure *Failure) {
	if failure == nil {
		u.status = StatusUpdated
		if u.work.Action == planner.Adopt {
			u.status = StatusAdopted
		}
		g.tell(u.member.place(), Event{Type: InstanceFinished, Message: string(u.status)})
		return
	}
	u.status = StatusFailed
	g.fail(failure)
	g.spent++
	if u.batch.Kind == planner.CanaryBatch {
		g.halt("canary %s failed", u.id)
	} else if g.spent > g.plan.MaxFailures {
		g.halt("more instances of %s failed than max_failures (%d) allows", g.group.Name, g.plan.MaxFailures)
	}
}

// abort halts the run for a failure that is no instance's.
func (r *run) abort(failure *Failure) {
	if !r.lease.lost {
		r.fail(failure)
		r.halt("%s", firstLine(failure.Message))
	}
}

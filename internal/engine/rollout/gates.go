package rollout

import (
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/gates"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/engine/update"
	"github.com/fleetplan/fleetplan/internal/loop"
)

// turnGates is the rollout as its turns see it.
type turnGates struct {
	gates   *gates.Keeper
	queue   *queue
	rollout *rollout
}

func (g turnGates) HasGates() bool { return g.gates.Any() }

func (g turnGates) KeepsFloor(t *loop.Task, turn *update.Turn) error {
	return g.rollout.keepsFloor(t, turn)
}

func (g turnGates) Deciding(t *loop.Task, turn *update.Turn) (decided func(passed bool)) {
	return g.rollout.deciding(t, turn)
}

// AwaitLeave lets the other turns end before it gives up, since they may be why the gates are shut.
func (g turnGates) AwaitLeave(t *loop.Task, at report.Place) error {
	q := g.queue
	q.atGate++
	defer func() { q.atGate-- }()
	alone := func() bool { return len(q.inFlight) <= q.atGate || g.rollout.over() }
	for {
		err := g.gates.Await(t, at, "to let it go", func() *gates.Shut { return g.gates.Ask(t, instancesOf(q.inFlight), nil) })
		if err == nil || alone() {
			return err
		}
		t.Until(alone)
	}
}

func (g turnGates) AwaitSync(t *loop.Task, at report.Place, i *instance.Instance, purpose string) error {
	return g.gates.Await(t, at, purpose, func() *gates.Shut { return g.gates.Ask(t, nil, []*instance.Instance{i}) })
}

// forming says that the group's quorum cannot be asked for until every member has been started.
func (r *rollout) forming() bool {
	return r.with.Clusters.Forming(r.plan.Name) && len(r.queue.waiting)+len(r.queue.inFlight) > 0
}

// throughGates returns as many of the turns as may leave together with those in
// flight. The set that it returns has been judged as a whole.
func (r *rollout) throughGates(t *loop.Task, slots []*slot) (allowed []*slot, shut *gates.Shut) {
	disrupts := func(s *slot) bool { return s.turn.Disrupts() }
	ask := func(leaving ...*slot) *gates.Shut {
		return r.gates.Ask(t, append(instancesOf(r.queue.inFlight, leaving), r.alsoLeaving()...), nil)
	}
	if !r.gates.Any() || !slices.ContainsFunc(slots, disrupts) {
		return slots, nil
	}
	shut = ask(slots...)
	if shut == nil {
		return slots, nil
	}
	for _, s := range slots {
		if r.over() || len(allowed) == len(slots)-1 && disrupts(s) {
			break // The whole set has just been refused.
		}
		if disrupts(s) {
			if refused := ask(append(slices.Clone(allowed), s)...); refused != nil {
				continue
			}
		}
		allowed = append(allowed, s)
	}
	return allowed, shut
}

// alsoLeaving has the gates judge a drain together with earlier ones, whose hosts may be switched off at any moment.
func (r *rollout) alsoLeaving() []*instance.Instance {
	if !r.pass.Maintenance.Begins {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.group.Instances), func(i *instance.Instance) bool { return !i.Wanted.Parked || i.Progress.InFlight })
}

// awaitPermission follows a gate's no. The turns in flight may be its reason, so they get to end before it halts the run.
func (r *rollout) awaitPermission(t *loop.Task, shut *gates.Shut, asked time.Time) {
	pause, err := r.gates.Pause(t.Now(), asked, shut, "to let an instance go")
	switch {
	case err == nil:
		r.with.Control.Rest(t, pause)
	case len(r.queue.inFlight) > 0:
		r.queue.awaitEnd(t)
	default:
		r.haltAt(shut, err)
	}
}

func (r *rollout) haltAt(shut *gates.Shut, err error) {
	r.with.Report.Fail(err)
	r.with.Control.Halt("gate %s stayed shut", shut.Name())
}

// resync finishes the turns that are back in service, once the gates say that the group is in sync.
// After a halt it asks once; a turn left unfinished is picked up by the next run.
func (r *rollout) resync(t *loop.Task) {
	if len(r.queue.returned) == 0 {
		return
	}
	halted := func() bool { return r.with.Control.Halted() != "" }
	defer r.gates.SetAside()()
	for {
		asked, returned, forming := t.Now(), r.queue.returned, r.forming()
		shut := r.gates.Ask(t, nil, instancesOf(returned))
		if shut == nil && !forming {
			r.queue.returned = r.queue.returned[len(returned):]
			r.with.Clusters.Formed(r.plan.Name)
			loop.Each(t, returned, call.FanOut, func(t *loop.Task, s *slot) { r.conclude(s, s.turn.Finish(t)) })
		}
		if shut == nil || halted() || !r.over() && shut.IsQuorum() && r.mayGoOnUnsynced() {
			return
		}
		pause, err := r.gates.Pause(t.Now(), asked, shut, "to see the group back in sync")
		if err != nil {
			r.haltAt(shut, err)
		}
		// The gates end a turn, so the first interrupt waits for them.
		t.UntilOr(t.Now().Add(pause), halted)
	}
}

// inSync says that nothing which has returned holds the next turn back.
func (r *rollout) inSync() bool { return len(r.queue.returned) == 0 || r.mayGoOnUnsynced() }

// mayGoOnUnsynced lets a member that is down be started while its cluster is out of sync, since it may be what the quorum lacks.
func (r *rollout) mayGoOnUnsynced() bool {
	return r.forming() || r.gates.AnyQuorum() && len(r.queue.waiting) > 0 && r.broken(r.queue.waiting[0]) && !r.queue.waiting[0].instance().Joins()
}

// leaderLast says whether it had to move the leader.
func (r *rollout) leaderLast() bool {
	leader := r.group.Leader
	waits, moved := r.queue.putLast(leader, r.with.Fleet.Selection.Rank)
	if waits && r.account.announcedLeader != leader {
		r.account.announcedLeader = leader
		r.with.Report.Tell(r.group.Place(), run.Event{Type: run.Reordered, Phase: run.PhaseGate, Message: leader + " is the leader, so it goes last"})
	}
	return moved
}

package rollout

import (
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/lease"
	"github.com/fleetplan/fleetplan/internal/loop"
)

const (
	// evidenceLife is how long a look at a group's health stands while no turn ends.
	evidenceLife = 2 * time.Second
	// maxProbed bounds each look, or a large roll would take quadratic time. Pools are always read whole.
	maxProbed = 100
)

// evidence is when the group was last looked at, and how many of its turns had ended by then.
type evidence struct {
	at    time.Time
	ended int
	// cursor is where the next look at a large group goes on.
	cursor int
}

func (e *evidence) stands(now time.Time, ended int) bool {
	return e.ended == ended && now.Sub(e.at) < evidenceLife
}

// toProbe picks whose health to look at. In a large group that is those
// updated last, where a bad release shows first, and the rest in turn.
func (e *evidence) toProbe(all []*instance.Instance) []*instance.Instance {
	settled := slices.DeleteFunc(slices.Clone(all), func(i *instance.Instance) bool {
		return i.Progress.InFlight || i.Result().Disrupted || !i.Observed.LogsIn || i.Unreadable()
	})
	if len(settled) <= maxProbed {
		return settled
	}
	var recent, others []*instance.Instance
	for _, i := range settled {
		if returned := i.Result().Returned; returned == 0 || e.ended-returned >= maxProbed/2 || len(recent) == maxProbed/2 {
			others = append(others, i)
		} else {
			recent = append(recent, i)
		}
	}
	for len(recent) < maxProbed {
		e.cursor = (e.cursor + 1) % len(others)
		recent = append(recent, others[e.cursor])
	}
	return recent
}

// look reads the group's pools and health again, unless the last look still stands.
func (r *rollout) look(t *loop.Task) {
	r.early.await(t)
	if r.over() || r.group.Dismantled() || r.evidence.stands(t.Now(), r.queue.ended) {
		return
	}
	r.with.Control.Abort(r.with.Report.Wrap(r.group.Place(), run.PhaseCapacity, r.observe(t)))
}

func (r *rollout) observe(t *loop.Task) error {
	r.evidence.ended = r.queue.ended
	r.with.Report.Waiting(r.group.Place(), run.PhaseCapacity, t.Now().Add(call.SettleWindow), "the health of the other instances")
	loop.Each(t, r.othersToProbe(), call.FanOut, r.with.Checker.ObserveHealth)
	if r.group.Autoscaled() && len(r.queue.inFlight) == 0 {
		r.with.Moves.NoticeAutoscaler(t)
	}
	err := r.with.Pools.Read(t, r.group.All())
	r.evidence.at = t.Now()
	return err
}

// othersToProbe are none if no answer could stop a turn.
func (r *rollout) othersToProbe() []*instance.Instance {
	if r.plan.MinAvailable > 0 || r.plan.MaxFailures < r.plan.Size-1 {
		return r.evidence.toProbe(r.group.Instances)
	}
	return nil
}

func (r *rollout) limits() limits {
	return limits{floor: r.plan.MinAvailable, maxFailures: r.plan.MaxFailures, waived: r.group.Dismantled()}
}

func (r *rollout) members(g *instance.Group) (members []member) {
	for _, i := range g.Instances {
		if !i.Progress.InFlight {
			members = append(members, member{
				name: i.Name, standing: r.with.Pools.Standing(i), absentFrom: r.with.Pools.AbsentFrom(i), excused: i.Excluded() || i.Unreachable(),
				substituted: r.with.Pools.SubstituteServes(i),
			})
		}
	}
	return members
}

// decide judges the turns by the latest evidence.
func (r *rollout) decide(slots []*slot) (queued []candidate, decision admission) {
	for _, s := range slots {
		i := s.instance()
		queued = append(queued, candidate{
			name: i.Name, host: i.HostKey, standing: r.with.Pools.Standing(i), passive: s.turn.Work().Passive(), removed: i.Wanted.Removed,
			mayBeServing: r.with.Pools.MayBeServing(i), substituted: r.with.Pools.SubstituteServes(i),
			hostBusy: r.with.busyHosts[i.HostKey], absentFrom: r.with.Pools.AbsentFrom(i),
		})
	}
	return queued, admit(queued, r.members(r.group), len(r.queue.inFlight), r.limits())
}

// withinCapacity returns the turns that may start. If there are none, it waits for what could change that, or halts the run.
func (r *rollout) withinCapacity(t *loop.Task, slots []*slot) (allowed []*slot) {
	queued, decision := r.decide(slots)
	switch decision.verdict {
	case launch:
		for _, at := range decision.chosen {
			slots[at].admitted, allowed = queued[at], append(allowed, slots[at])
		}
	case awaitTurn:
		r.queue.awaitEnd(t)
	case awaitHost:
		busy, deadline := queued[decision.chosen[0]], t.Now().Add(lease.HoldPatience)
		r.with.Report.Waiting(r.group.Place(), run.PhaseCapacity, deadline, "another group's turn on %s to end", busy.name)
		t.UntilOr(deadline, func() bool { return !r.with.busyHosts[busy.host] }) // That turn has deadlines of its own.
	case halt:
		r.with.Control.Abort(r.tooFewServe(run.PhaseCapacity, decision.why))
	}
	return allowed
}

package rollout

import (
	"slices"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/engine/update"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/roster"
)

// keepsFloor is the last check before a turn drains or stops anything. It halts the run if the instances that are to stay would fall short.
func (r *rollout) keepsFloor(t *loop.Task, turn *update.Turn) error {
	s := r.queue.slotOf(turn)
	if s == nil || s.admitted.standing == roster.Broken {
		return nil // A substitute and a broken instance serve nobody.
	}
	s.endangers = nil
	err := r.ownFloor(t, s)
	s.checked = true
	if err == nil {
		err = r.neighboursFloors(t, s)
	}
	if err != nil {
		r.with.Control.Halt("%s", report.FirstLine(err.Error()))
	}
	return err
}

func (r *rollout) ownFloor(t *loop.Task, s *slot) error {
	l := r.limits()
	if l.floor == 0 || l.waived || s.admitted.passive {
		return nil
	}
	if s.checked || t.Now().Sub(r.evidence.at) >= evidenceLife {
		if err := r.lastLook.Do(t, func() error { return r.observe(t) }); err != nil {
			return r.with.Report.Wrap(s.turn.Place(), run.PhaseCapacity, err)
		}
	}
	if c := count(r.members(r.group), l); !c.holdsWithout(s.admitted.standing) {
		return r.with.Report.Problem(s.turn.Place(), run.PhaseCapacity, "%s", c.belowFloor(s.admitted.name))
	}
	return nil
}

// neighboursFloors counts those who stay in a deleted instance's place as out, since its stop may end their processes too.
func (r *rollout) neighboursFloors(t *loop.Task, s *slot) error {
	for _, neighbour := range r.endangeredBy(s.instance()) {
		g := r.with.Fleet.Group(neighbour.Group().Name)
		floor := g.Spec.Update.MinAvailable.Ceil(len(g.Instances))
		for floor > 0 {
			// A deletion that has ended may have done just that, so no earlier look stands.
			ended := r.queue.ended
			loop.Each(t, new(evidence).toProbe(g.Instances), call.FanOut, r.with.Checker.ObserveHealth)
			if err := r.with.Pools.Read(t, g.Instances); err != nil {
				return r.with.Report.Wrap(s.turn.Place(), run.PhaseCapacity, err)
			}
			if ended != r.queue.ended {
				continue
			}
			c, others := r.without(g, neighbour, floor, s)
			standing := r.with.Pools.Standing(neighbour)
			if c.holdsWithout(standing) {
				s.endangers = append(s.endangers, neighbour)
				break
			}
			// Only a turn that endangers nobody waits, so no two wait for each other.
			if !others || len(s.endangers) > 0 {
				return r.with.Report.Problem(s.turn.Place(), run.PhaseCapacity, "it shares its host with %s, and %s", neighbour.ID, c.belowFloor(neighbour.Name))
			}
			r.queue.awaitEnd(t)
		}
	}
	return nil
}

// without counts a group less one instance, and less those that deletions in flight endanger. It says whether another turn's do.
func (r *rollout) without(g *instance.Group, left *instance.Instance, floor int, own *slot) (c *capacity, others bool) {
	out := map[string]bool{left.Name: true}
	for _, s := range r.queue.inFlight {
		for _, i := range s.endangers {
			if i.Group() == g.Spec {
				out[i.Name], others = true, others || s != own
			}
		}
	}
	return count(slices.DeleteFunc(r.members(g), func(m member) bool { return out[m.name] }), limits{floor: floor}), others
}

// endangeredBy are the neighbours of an instance whose deletion runs some step there.
func (r *rollout) endangeredBy(i *instance.Instance) []*instance.Instance {
	runsSteps := func(j *instance.Job) bool {
		return len(j.Spec.Drain)+len(j.Spec.Stop) > 0 && r.with.Fleet.Keeper(i, j) == nil
	}
	if !i.Wanted.Removed || !slices.ContainsFunc(i.Observed.RemovedJobs, runsSteps) {
		return nil
	}
	return r.with.Fleet.Neighbours(i)
}

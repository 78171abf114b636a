package executor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/roster"
)

const (
	// evidenceLife is how long a look at a group's health stands while no turn ends.
	evidenceLife = 2 * time.Second
	// maxProbed bounds each look, or a large roll would take quadratic time. Pools are always read whole.
	maxProbed = 100
)

// refresh looks again at the group's pools and health, unless the last look still stands.
// It returns false if the run is over.
func (g *rollout) refresh(t *loop.Task) bool {
	if g.over() || g.dismantling() || g.evidence.landings == g.landings && t.Now().Sub(g.evidence.at) < evidenceLife {
		return !g.over()
	}
	g.evidence.landings = g.landings
	g.waiting(g.place(), PhaseCapacity, t.Now().Add(settleWindow), "the health of the other instances")
	if g.plan.MinAvailable > 0 || g.plan.MaxFailures < g.plan.Size-1 {
		loop.Each(t, g.toProbe(), fanOut, func(t *loop.Task, m *member) { g.observe(t, m, false) })
	}
	if g.group.autoscaled() && len(g.flying) == 0 && g.autoscalerMoved(t) {
		g.moved = true
	}
	if err := g.readPools(t, slices.Concat(g.group.members, g.group.departed)); err != nil {
		g.abort(g.failure(g.place(), PhaseCapacity, "%v", err))
	}
	g.evidence.at = t.Now()
	return !g.over()
}

// toProbe picks whose health to look at. In a large group that is those
// updated last, where a bad release shows first, and the rest in turn.
func (g *rollout) toProbe() []*member {
	members := slices.DeleteFunc(slices.Clone(g.group.members), func(m *member) bool {
		return m.inFlight || m.wrecked || !m.logsIn || m.unreachable != nil || m.problem != nil
	})
	if len(members) <= maxProbed {
		return members
	}
	var recent, others []*member
	for _, m := range members {
		if m.landing == 0 || g.landings-m.landing >= maxProbed/2 || len(recent) == maxProbed/2 {
			others = append(others, m)
		} else {
			recent = append(recent, m)
		}
	}
	for len(recent) < maxProbed {
		g.probeCursor = (g.probeCursor + 1) % len(others)
		recent = append(recent, others[g.probeCursor])
	}
	return recent
}

// withinCapacity returns the turns that may start without too many being out.
// If there are none, it waits for what could change that, or halts the run.
func (g *rollout) withinCapacity(t *loop.Task, turns []*turn) (allowed []*turn) {
	capacity := roster.Capacity{Floor: g.plan.MinAvailable}
	var broken, out []string
	for _, m := range g.group.members {
		if m.inFlight {
			continue
		}
		standing := m.standing()
		capacity.Add(standing)
		if standing != roster.Working {
			out = append(out, m.name)
		}
		if standing == roster.Broken && m.choice != roster.Excluded && m.unreachable == nil {
			broken = append(broken, m.name)
		}
	}

	// What is about to be deleted is no part of the floor, so the others must keep it by themselves.
	floorHolds := capacity.Working+capacity.Unproven >= capacity.Floor

	var obstacle string
	var busy *turn
	for _, u := range turns {
		standing := u.standing()
		switch {
		case g.busyHosts[u.machine] || slices.ContainsFunc(allowed, func(other *turn) bool { return other.machine == u.machine }):
			busy = u
		case u.work.Passive() || standing == roster.Broken && !u.mayBeServing() || g.dismantling():
			allowed = append(allowed, u)
		case standing == roster.Broken && len(broken) <= g.plan.MaxFailures+1 && capacity.Working >= capacity.Floor:
			// It counts as out already, and the others keep the limits without it.
			allowed = append(allowed, u)
		case standing == roster.Broken:
			obstacle = cmp.Or(obstacle, fmt.Sprintf("%s cannot be asked whether it is serving, and too few others are to do without it; out: %s", u.name, list(out)))
		case len(broken) > g.plan.MaxFailures:
			obstacle = cmp.Or(obstacle, fmt.Sprintf("%s cannot be taken out while more than max_failures (%d) others are broken: %s", u.name, g.plan.MaxFailures, list(broken)))
		case u.departed && floorHolds, !u.departed && capacity.Take(standing):
			allowed = append(allowed, u)
		default:
			obstacle = cmp.Or(obstacle, fmt.Sprintf("%s cannot be taken out without leaving fewer than min_available (%d) in service; out: %s", u.name, g.plan.MinAvailable, list(out)))
		}
	}

	switch landings := g.landings; {
	case len(allowed) > 0:
	case len(g.flying) > 0:
		t.Until(func() bool { return g.landings != landings })
	case busy != nil:
		g.waiting(g.place(), PhaseCapacity, t.Now().Add(holdPatience), "another group's turn on %s to end", busy.name)
		t.UntilOr(t.Now().Add(holdPatience), func() bool { return !g.busyHosts[busy.machine] }) // That turn has deadlines of its own.
	default:
		g.abort(g.failure(g.place(), PhaseCapacity, "%s", obstacle).
			withHint("repair them, or leave out a dead host with --exclude; an excluded one still counts against min_available"))
	}
	return allowed
}

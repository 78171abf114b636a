package executor

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/loop"
)

const gatePoll = 2 * time.Second

type gate struct {
	fleet.Gate
	name    string
	timeout time.Duration
}

// shutGate is a gate that said no, and why.
type shutGate struct {
	gate
	why string
}

func (r *run) gateGroup(c *cast, g *group) error {
	for _, written := range g.Gates {
		spec, err := c.renderer.Gate(g.Group, written)
		if err != nil {
			return err
		}
		if !slices.Contains(r.opts.SkipGates, spec.Name) {
			from := hostsOf(c.runners(spec.Check.RunOn, nil))
			g.gates = append(g.gates, gate{r.world.Gate(spec, from, r.groupEnv(g)), spec.Name, spec.Timeout})
		}
	}
	return nil
}

// askGates returns the first gate that will not do without the turns' instances.
func (g *rollout) askGates(t *loop.Task, leaving []*turn) *shutGate {
	members := []fleet.Member{}
	for _, u := range leaving {
		members = append(members, fleet.Member{Name: u.name})
	}
	for _, gate := range g.group.gates {
		if g.gateWait == nil {
			g.waiting(g.place(), PhaseGate, t.Now().Add(gate.timeout), "gate %s", gate.name)
		}
		verdict, err := loop.Call(t, gate.Check, fleet.Question{Leaving: members})
		if err != nil {
			verdict = fleet.Verdict{Why: fmt.Sprint("it cannot be asked: ", err)}
		}
		if !verdict.Open {
			return &shutGate{gate, g.deployment.Mask(verdict.Why)}
		}
	}
	return nil
}

// throughGates returns as many of the turns as may leave together with those in
// flight. The set that it returns has been judged as a whole.
func (g *rollout) throughGates(t *loop.Task, turns []*turn) (allowed []*turn, shut *shutGate) {
	if len(g.group.gates) == 0 || !slices.ContainsFunc(turns, (*turn).disrupts) {
		return turns, nil
	}
	if shut = g.askGates(t, slices.Concat(g.flying, turns)); shut == nil {
		return turns, nil
	}
	for i, u := range turns {
		if g.over() || len(allowed) == len(turns)-1 && i == len(turns)-1 && u.disrupts() {
			break // The whole set has just been refused.
		}
		if !u.disrupts() || g.askGates(t, slices.Concat(g.flying, allowed, []*turn{u})) == nil {
			allowed = append(allowed, u)
		}
	}
	return allowed, shut
}

// gateWait is a wait for the gates to open.
type gateWait struct {
	since time.Time
	pace  *backoff
	said  string
}

// awaitGate pauses before the gates are asked again, or halts the run if this one has been shut too long.
func (g *rollout) awaitGate(t *loop.Task, shut *shutGate, asked time.Time, purpose string) {
	if g.gateWait == nil {
		g.gateWait = &gateWait{since: asked, pace: &backoff{100 * time.Millisecond, gatePoll}}
	}
	deadline := g.gateWait.since.Add(shut.timeout)
	if !t.Now().Before(deadline) {
		failure := g.failure(g.place(), PhaseGate, "gate %s did not open within %s %s: %s", shut.name, shut.timeout, purpose, firstLine(shut.why))
		failure.Output = shut.why
		g.fail(failure.withHint("--skip-gate %s goes on without it", shut.name))
		g.halt("gate %s stayed shut", shut.name)
		return
	}
	if said := fmt.Sprintf("gate %s %s (%s)", shut.name, purpose, firstLine(shut.why)); said != g.gateWait.said {
		g.gateWait.said = said
		g.waiting(g.place(), PhaseGate, deadline, "%s", said)
	}
	g.pause(t, min(g.gateWait.pace.pause(), deadline.Sub(t.Now())))
}

// resync finishes the turns that are back in service, once the gates say that the group is in sync.
// After a halt it asks once; a turn left unfinished is picked up by the next run.
func (g *rollout) resync(t *loop.Task) {
	if len(g.returned) == 0 {
		return
	}
	waited := g.gateWait
	for g.gateWait = nil; ; {
		asked, returned := t.Now(), g.returned
		shut := g.askGates(t, nil)
		if shut == nil {
			g.returned = g.returned[len(returned):]
			loop.Each(t, returned, fanOut, func(t *loop.Task, u *turn) { g.land(u, u.finish(t)) })
			break
		}
		if g.halted != "" {
			break
		}
		g.awaitGate(t, shut, asked, "to see the group back in sync")
		if g.stopping {
			t.Sleep(gatePoll) // The gates end a turn, so the first interrupt waits for them.
		}
	}
	g.gateWait = waited
}

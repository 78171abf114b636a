package sim

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/manifest"
)

const (
	home = "/home/operator"
	// delay is that of a Delayed request, and patience is spent on a Hung one.
	delay, patience = 3 * time.Second, 40 * time.Second
)

func inHome(dir string) string { return resolve(home, dir) }

func resolve(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}

// world is the fleet as one operator reaches it.
type world struct{ *Operator }

func (w world) Host(target fleet.Target) fleet.Host {
	return host{w.Operator, w.fleet.machine(target.Name), inHome(target.Connection.Dir)}
}

func (w world) Controller() fleet.Host {
	m := w.fleet.machine("controller " + w.Machine)
	m.controller = true
	return host{w.Operator, m, home}
}

func (w world) Pool(spec manifest.Pool, on fleet.Host) fleet.Pool {
	h := on.(host)
	return pool{h, w.fleet.backend(spec).on(h.machine)}
}

func (w world) Gate(spec manifest.Gate, _ []fleet.Host, _ fleet.Env) fleet.Gate {
	return gate{w.fleet, spec.Name}
}

func (w world) Provider(manifest.Cloud) fleet.Provider { return w.Operator.Provider() }

func (w world) Gone(_ context.Context, holder fleet.Holder) (bool, error) {
	return holder.Machine == w.Machine && w.fleet.operators[holder.ID].dead, nil
}

type gate struct {
	fleet *Fleet
	name  string
}

func (g gate) Check(ctx context.Context, question fleet.Question) (fleet.Verdict, error) {
	taskOf(ctx).Sleep(g.fleet.Durations.Request)
	for _, member := range question.Returned {
		if slices.ContainsFunc(g.fleet.Instances, func(i *Instance) bool { return i.Name == member.Name && i.Isolated }) {
			return fleet.Verdict{Why: member.Name + " has not joined"}, nil
		}
	}
	if g.fleet.Quorum != nil {
		return g.fleet.Quorum(question), nil
	}
	if g.fleet.Gate == nil {
		return fleet.Verdict{Open: true}, nil
	}
	return g.fleet.Gate(g.name, question.Leaving), nil
}

// send carries a request to the host and its answer back, unless a mishap befalls either.
func send[Result any](ctx context.Context, h host, serve func(*loop.Task) (Result, error)) (none Result, err error) {
	t, f, mishap := taskOf(ctx), h.operator.fleet, NoMishap
	if f.Mishap != nil && !h.controller {
		mishap = f.Mishap()
	}
	t.Sleep(f.Durations.Request)
	switch {
	case mishap == Refused || h.rebooting || h.deleted || f.Unreachable != nil && f.Unreachable(h.name):
		return none, fmt.Errorf("%w: %s does not answer", fleet.ErrUnreachable, h.name)
	case mishap == Hung:
		t.Sleep(patience)
		return none, fleet.ErrLost
	case mishap == RequestLost:
		return none, fleet.ErrLost
	case mishap == AnswerLost:
		t.Go(func(t *loop.Task) { _, _ = serve(t) })
		return none, fleet.ErrLost
	case mishap == Delayed:
		t.Sleep(delay)
	}
	if h.deleted {
		return none, fleet.ErrLost
	}
	return serve(t)
}

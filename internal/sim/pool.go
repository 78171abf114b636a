package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/manifest"
)

// backend is the configuration that a pool's balancers share.
type backend struct {
	spec      manifest.Pool
	members   map[string]*Instance
	balancers map[*machine]*balancer
}

type balancer struct {
	*backend
	// servers holds those that have ever been changed. The others are enabled.
	servers map[string]*server
	// listing stands until an instance changes. Most polls find no news, and a large pool is slow to list.
	listing  fleet.Servers
	listedAt int
}

type server struct {
	drained   bool
	drainedAt time.Time
	// unchecked is from being enabled until the balancer's next check.
	unchecked bool
}

func (f *Fleet) backend(spec manifest.Pool) *backend {
	key := fmt.Sprint(spec.HAProxy)
	if spec.Command != nil {
		key = fmt.Sprint(spec.Command.Drain.Shell, spec.Command.Drain.Args)
	}
	if f.backends[key] == nil {
		f.backends[key] = &backend{spec: spec, members: map[string]*Instance{}, balancers: map[*machine]*balancer{}}
	}
	return f.backends[key]
}

func (b *backend) on(m *machine) *balancer {
	if b.balancers[m] == nil {
		b.balancers[m] = &balancer{backend: b, servers: map[string]*server{}}
	}
	return b.balancers[m]
}

// ForgetDrains enables every server at once, as a balancer's reload does.
func (f *Fleet) ForgetDrains() {
	for _, i := range f.Instances {
		for _, s := range i.servers {
			*s = server{}
		}
		i.settle()
	}
}

// pool is a balancer as one operator reaches it. A command pool has no health checks, and lists only what is enabled.
type pool struct {
	host host
	*balancer
}

func (p pool) Servers(ctx context.Context, _ fleet.Env) (fleet.Servers, error) {
	return send(ctx, p.host, func(t *loop.Task) (fleet.Servers, error) {
		settled := p.host.operator.fleet.settled
		if p.listing.ByName != nil && p.listedAt == settled {
			return p.listing, nil
		}
		servers := fleet.Servers{ByName: make(map[string]fleet.Server, len(p.members)), Complete: p.spec.HAProxy != nil}
		for name, instance := range p.members {
			if p.spec.RunOn == manifest.OnInstance && instance.machine != p.host.machine {
				continue
			}
			if reading := p.read(t.Now(), name, instance); servers.Complete || reading.InService {
				servers.ByName[name] = reading
			}
		}
		p.listing, p.listedAt = servers, settled
		return servers, nil
	})
}

func (p pool) read(now time.Time, name string, instance *Instance) fleet.Server {
	switch s := p.servers[name]; {
	case s != nil && s.drained && now.Sub(s.drainedAt) < instance.fleet.Durations.Drain:
		return fleet.Server{Drained: true, Connections: 1, Status: "DRAIN"}
	case s != nil && s.drained:
		return fleet.Server{Drained: true, Status: "MAINT"}
	case s != nil && s.unchecked || p.spec.HAProxy != nil && !instance.Healthy():
		return fleet.Server{Status: "DOWN"}
	}
	return fleet.Server{InService: true, Checked: true, Status: "UP"}
}

func (p pool) Set(ctx context.Context, change fleet.PoolChange) (struct{}, error) {
	return send(ctx, p.host, func(t *loop.Task) (none struct{}, err error) {
		instance, f := p.members[change.Server], p.host.operator.fleet
		if f.PoolFails != nil && f.PoolFails(instance, change.State) {
			return none, errors.New("the balancer refused")
		}
		s := p.servers[change.Server]
		if s == nil {
			s = &server{}
			p.servers[change.Server], instance.servers = s, append(instance.servers, s)
		}
		switch enable := change.State == fleet.Enabled; {
		case !enable && !s.drained:
			instance.leave(p.host.operator)
			s.drained, s.drainedAt = true, t.Now()
			f.After(f.Durations.Drain, instance.settle)
		case enable && s.drained:
			s.drained, s.unchecked = false, true
			f.After(f.Durations.Check, func() {
				s.unchecked = false
				instance.settle()
			})
		}
		instance.settle()
		return none, nil
	})
}

package world

import (
	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/host"
	"github.com/fleetplan/fleetplan/internal/pool"
	"github.com/fleetplan/fleetplan/internal/swarm"
	"github.com/fleetplan/fleetplan/manifest"
)

// Pool implements fleet.World. The balancer must be one of this world's hosts.
func (w *World) Pool(spec manifest.Pool, balancer fleet.Host) fleet.Pool {
	switch {
	case spec.Swarm != nil:
		return swarm.NewPool(*spec.Swarm, balancer)
	case spec.HAProxy != nil:
		return pool.NewHAProxy(*spec.HAProxy, balancer.(*host.Host).Dial)
	}
	return pool.NewCommand(*spec.Command, balancer)
}

// Package world joins the real implementations of hosts, pools, gates and providers into a fleet.World.
package world

import (
	"sync"

	"github.com/fleetplan/fleetplan/internal/artifact"
	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/host"
	"github.com/fleetplan/fleetplan/internal/transport"
)

// World is the real world. It must be closed.
type World struct {
	connections *transport.Connections
	artifacts   *artifact.Cache
	controller  *host.Host

	mu    sync.Mutex
	hosts map[fleet.Target]*host.Host
}

// New connects to nothing yet.
func New() *World {
	connections := transport.NewConnections(transport.Config{Prelude: host.Prelude})
	return &World{
		connections: connections,
		artifacts:   artifact.NewCache(),
		controller:  host.NewController(connections.To(transport.Endpoint{Local: true})),
		hosts:       map[fleet.Target]*host.Host{},
	}
}

// Close ends every connection. Steps that still run on hosts go on.
func (w *World) Close() { w.connections.Close() }

// Host implements fleet.World.
func (w *World) Host(target fleet.Target) fleet.Host {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.hosts[target] == nil {
		conn := w.connections.To(endpoint(target))
		if target.Pinned {
			conn.Pin()
		}
		w.hosts[target] = host.New(conn, target.Connection.Dir, w.artifacts)
	}
	return w.hosts[target]
}

func endpoint(target fleet.Target) transport.Endpoint {
	c := target.Connection
	if c.Local {
		return transport.Endpoint{Local: true, Become: c.Become}
	}
	return transport.Endpoint{Name: target.Name, Address: target.Address, User: c.User, Port: c.Port, SSHConfig: c.SSHConfig, Become: c.Become}
}

// Controller implements fleet.World.
func (w *World) Controller() fleet.Host { return w.controller }

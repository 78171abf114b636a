package world

import (
	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/gate"
	"github.com/fleetplan/fleetplan/manifest"
)

// Gate implements fleet.World.
func (w *World) Gate(spec manifest.Gate, from []fleet.Host, env fleet.Env) fleet.Gate {
	return gate.NewCheck(spec, from, env)
}

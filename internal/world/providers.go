package world

import (
	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/provider"
	"github.com/fleetplan/fleetplan/manifest"
)

// Provider implements fleet.World.
func (w *World) Provider(cloud manifest.Cloud) fleet.Provider { return provider.New(cloud) }

// Package environment is all that a run of the executor gets from outside.
//
// A simulation supplies its own through the context, so the public API has no door for it.
package environment

import (
	"context"

	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/store"
)

// Environment serves one run.
type Environment struct {
	World  fleet.World
	Store  store.Store
	Driver loop.Driver
	Holder fleet.Holder
	// Seed is secret, since ledgers' keys derive from it.
	Seed string
}

type key struct{}

// With makes runs under the context use env in place of the real world.
func With(ctx context.Context, env Environment) context.Context {
	return context.WithValue(ctx, key{}, env)
}

// From returns what With put in the context.
func From(ctx context.Context) (env Environment, ok bool) {
	env, ok = ctx.Value(key{}).(Environment)
	return env, ok
}

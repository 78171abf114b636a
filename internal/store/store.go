// Package store keeps the controller's copy of a deployment's state: its
// revisions, its record, and a cache of its ledgers. Hosts hold the truth.
package store

import (
	"context"

	"github.com/fleetplan/fleetplan/internal/ledger"
	"github.com/fleetplan/fleetplan/manifest"
)

// Store is one deployment's state. Each save is atomic, and on disk when it returns.
type Store interface {
	// Load returns an empty state for a deployment that has none.
	Load(context.Context) (State, error)
	// Save replaces the parts of the state that are set.
	Save(context.Context, Update) (struct{}, error)
	// Revision returns a bundle by its digest.
	Revision(context.Context, string) (*manifest.Bundle, error)
}

// State is what a store holds, less the revisions.
type State struct {
	// Record is nil if there is none.
	Record *ledger.Record
	// Ledgers are by instance ID.
	Ledgers map[string]*ledger.Ledger
	Seen    map[string]Sighting
	// Damaged describes files that could not be read. A save sets them aside.
	Damaged []string
}

// Update is a change to a store.
type Update struct {
	// Bundle is kept under Revision, its digest.
	Revision string
	Bundle   *manifest.Bundle
	// Record is an encoded ledger.Record.
	Record []byte
	// Ledgers and Seen are saved together.
	Ledgers map[string]*ledger.Ledger
	Seen    map[string]Sighting
	// Run replaces the run with its ID. One that has ended also prunes old revisions and runs.
	Run *Run
}

package store

import (
	"context"
	"io/fs"

	"github.com/fleetplan/fleetplan/internal/ledger"
	"github.com/fleetplan/fleetplan/manifest"
)

// Memory is a Store for simulations. It is for one goroutine at a time.
type Memory struct {
	record    []byte
	ledgers   map[string]*ledger.Ledger
	revisions map[string]*manifest.Bundle
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{revisions: map[string]*manifest.Bundle{}} }

// Load implements Store.
func (m *Memory) Load(context.Context) (State, error) {
	record, err := ledger.ParseRecord(m.record)
	return State{Record: record, Ledgers: m.ledgers}, err
}

// Save implements Store.
func (m *Memory) Save(_ context.Context, update Update) (struct{}, error) {
	if update.Bundle != nil {
		m.revisions[update.Revision] = update.Bundle
	}
	if update.Record != nil {
		m.record = update.Record
	}
	if update.Ledgers != nil {
		m.ledgers = update.Ledgers
	}
	return struct{}{}, nil
}

// Revision implements Store.
func (m *Memory) Revision(_ context.Context, digest string) (*manifest.Bundle, error) {
	if m.revisions[digest] == nil {
		return nil, fs.ErrNotExist
	}
	return m.revisions[digest], nil
}

package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/fleetplan/fleetplan/internal/ledger"
	"github.com/fleetplan/fleetplan/internal/textfile"
	"github.com/fleetplan/fleetplan/manifest"
)

const (
	recordFile  = "record.json"
	ledgersFile = "ledgers.json"
)

var (
	errDamaged = errors.New("is damaged")
	digestForm = regexp.MustCompile(`^sha256:([0-9a-f]{64})$`)
)

// Folder is a Store in ROOT/deployments/NAME.
type Folder struct{ dir string }

// NewFolder makes nothing until the first save.
func NewFolder(root, deployment string) *Folder {
	return &Folder{dir: filepath.Join(root, "deployments", deployment)}
}

// Deployments lists the deployments that have state below root.
func Deployments(root string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(root, "deployments"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

type ledgerCache struct {
	Format  int                       `json:"format"`
	Ledgers map[string]*ledger.Ledger `json:"ledgers"`
}

// Load implements Store.
func (f *Folder) Load(context.Context) (State, error) {
	var state State
	record, cache := ledger.NewRecord(), &ledgerCache{}
	for _, file := range []struct {
		name string
		into any
		keep func()
	}{
		{recordFile, record, func() { state.Record = record }},
		{ledgersFile, cache, func() { state.Ledgers = cache.Ledgers }},
	} {
		switch err := f.read(file.name, file.into); {
		case err == nil:
			file.keep()
		case errors.Is(err, errDamaged):
			state.Damaged = append(state.Damaged, err.Error())
		case !errors.Is(err, fs.ErrNotExist):
			return State{}, err
		}
	}
	return state, nil
}

// Revision implements Store.
func (f *Folder) Revision(_ context.Context, digest string) (*manifest.Bundle, error) {
	name, err := revisionFile(digest)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(f.dir, name))
	if err != nil {
		return nil, err
	}
	bundle := &manifest.Bundle{}
	if err := json.Unmarshal(data, bundle); err != nil {
		return nil, fmt.Errorf("%s %w: %w", filepath.Join(f.dir, name), errDamaged, err)
	}
	return bundle, nil
}

// Save implements Store. The revision goes first, so a record never names one that is missing.
func (f *Folder) Save(_ context.Context, update Update) (none struct{}, err error) {
	if update.Bundle != nil {
		name, err := revisionFile(update.Revision)
		if err != nil {
			return none, err
		}
		if err := f.write(name, update.Bundle); err != nil {
			return none, err
		}
	}
	if update.Record != nil {
		if err := f.write(recordFile, json.RawMessage(update.Record)); err != nil {
			return none, err
		}
	}
	if update.Ledgers != nil {
		err = f.write(ledgersFile, ledgerCache{ledger.Format, update.Ledgers})
	}
	return none, err
}

// revisionFile checks the digest, which may come from a host.
func revisionFile(digest string) (string, error) {
	match := digestForm.FindStringSubmatch(digest)
	if match == nil {
		return "", fmt.Errorf("%q is not a revision", digest)
	}
	return filepath.Join("revisions", match[1]+".json"), nil
}

func (f *Folder) read(name string, into any) error {
	path := filepath.Join(f.dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var header struct{ Format int }
	if err = json.Unmarshal(data, &header); err == nil && header.Format > ledger.Format {
		return fmt.Errorf("%s has format %d, from a newer fleetplan; this one reads up to %d", path, header.Format, ledger.Format)
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s %w: %w", path, errDamaged, err)
	}
	return nil
}

func (f *Folder) write(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if old, err := os.ReadFile(path); err == nil && !json.Valid(old) {
		if err := os.Rename(path, path+".damaged-"+time.Now().UTC().Format("20060102T150405.000")); err != nil {
			return err
		}
	}
	return textfile.WriteAtomic(path, append(data, '\n'))
}

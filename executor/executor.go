package executor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/fleetplan/fleetplan/internal/environment"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/store"
	"github.com/fleetplan/fleetplan/internal/world"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

// Deploy takes the lease, reads the hosts, plans, rolls, and asserts what runs.
//
// An error means bad input, and that nothing was touched. How a run ended is in its Result.
func Deploy(ctx context.Context, d *manifest.Deployment, opts Options) (*Result, error) {
	_, simulated := environment.From(ctx)
	if missing := d.MissingSecrets(); len(missing) > 0 && !opts.DryRun && !simulated {
		return nil, fmt.Errorf("secret variables have no value: %s", strings.Join(missing, ", "))
	}
	return start(ctx, d, opts, (*run).deploy)
}

// Verify compares the selected instances' live versions, health, files, debts
// and pools with the deployment. It changes nothing. Errors are as for Deploy.
func Verify(ctx context.Context, d *manifest.Deployment, opts Options) (*Result, error) {
	return start(ctx, d, opts, (*run).verify)
}

func start(ctx context.Context, d *manifest.Deployment, opts Options, purpose func(*run, *loop.Task)) (*Result, error) {
	env, simulated := environment.From(ctx)
	if !simulated {
		folder, err := openStore(opts.State, d.Name)
		if err != nil {
			return nil, err
		}
		hosts := world.New()
		defer hosts.Close()
		operations, cancel := context.WithCancel(ctx)
		defer cancel()
		env = environment.Environment{
			World: hosts, Store: folder, Driver: loop.Realtime(operations), Holder: world.NewHolder(opts.Command), Seed: rand.Text(),
		}
	}
	r, err := newRun(ctx, d, opts, env)
	if err != nil {
		return nil, err
	}
	return r.execute(purpose), nil
}

// Plan plans from the recorded state, with no network. It cannot see drift, health or live versions.
func Plan(d *manifest.Deployment, opts Options) (*planner.Plan, error) {
	if err := checkGateNames(d, opts.SkipGates); err != nil {
		return nil, err
	}
	folder, err := openStore(opts.State, d.Name)
	if err != nil {
		return nil, err
	}
	state, err := folder.Load(context.Background())
	if err != nil {
		return nil, err
	}
	snapshot := recordSnapshot(state.Record)
	restart := unfinishedRestart(state.Record, restartRequest(d, opts))
	for id, cached := range state.Ledgers {
		if cached != nil {
			snapshot.Instances[id] = ledgerState(cached, restart)
		}
	}
	plan, err := planner.Compile(d, snapshot, opts.Options)
	if err != nil {
		return nil, err
	}
	plan.Warnings = append(plan.Warnings, state.Damaged...)
	return plan, nil
}

// LastRevision opens the revision that was last deployed with a state store.
// The name may be empty if the store holds one deployment.
func LastRevision(state, name string, secrets manifest.Source) (*manifest.Deployment, error) {
	location, err := store.Open(state)
	if err != nil {
		return nil, err
	}
	if name, err = location.Pick(context.Background(), name); err != nil {
		return nil, err
	}
	folder := location.Store(name)
	stored, err := folder.Load(context.Background())
	if err != nil {
		return nil, err
	}
	if stored.Record == nil || stored.Record.Revision == "" {
		return nil, errors.New(strings.Join(append(stored.Damaged, "no revision of "+name+" is recorded; name a manifest"), "\n"))
	}
	bundle, err := folder.Revision(context.Background(), stored.Record.Revision)
	if err != nil {
		return nil, fmt.Errorf("reading the last revision of %s: %w", name, err)
	}
	return manifest.OpenBundle(bundle, secrets)
}

func openStore(state, deployment string) (store.Store, error) {
	location, err := store.Open(state)
	if err != nil {
		return nil, err
	}
	return location.Store(deployment), nil
}

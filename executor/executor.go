package executor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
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
	return start(ctx, d, opts, func(r *run, t *loop.Task) {
		if opts.Reviewed != nil {
			if !r.matchesReviewed(d.Revision) {
				return
			}
			r.opts.Options, r.only, r.outdated = opts.Reviewed.Options, opts.Reviewed.InstanceIDs(), true
		}
		r.deploy(t)
	})
}

// Verify compares the selected instances' live versions, health, files, debts
// and pools with the deployment. It changes nothing. Errors are as for Deploy.
func Verify(ctx context.Context, d *manifest.Deployment, opts Options) (*Result, error) {
	return start(ctx, d, opts, (*run).verify)
}

func start(ctx context.Context, d *manifest.Deployment, opts Options, purpose func(*run, *loop.Task)) (*Result, error) {
	env, simulated := environment.From(ctx)
	if !simulated {
		location, err := store.Open(opts.State)
		if err != nil {
			return nil, err
		}
		hosts := world.New()
		defer hosts.Close()
		operations, cancel := context.WithCancel(ctx)
		defer cancel()
		env = environment.Environment{
			World: hosts, Store: location.Store(d.Name), Driver: loop.Realtime(operations), Holder: world.NewHolder(opts.Command), Seed: rand.Text(),
		}
	}
	r, err := newRun(ctx, d, opts, env)
	if err != nil {
		return nil, err
	}
	r.simulated = simulated
	return r.execute(purpose)
}

// Plan plans from the state store alone. It cannot see drift, health or live versions.
func Plan(ctx context.Context, d *manifest.Deployment, opts Options) (*planner.Plan, error) {
	if err := checkGateNames(d, opts.SkipGates); err != nil {
		return nil, err
	}
	location, err := store.Open(opts.State)
	if err != nil {
		return nil, err
	}
	stored := location.Store(d.Name)
	state, err := stored.Load(ctx)
	if err != nil {
		return nil, err
	}
	snapshot := storedSnapshot(state, d, opts)
	if record := state.Record; record != nil && record.LastVerified() != d.Revision {
		if bundle, err := stored.Revision(ctx, record.LastVerified()); err == nil {
			recallRenderings(snapshot, d, bundle)
		}
	}
	plan, err := planner.Compile(d, snapshot, opts.Options)
	if err != nil {
		return nil, err
	}
	plan.Warnings = append(plan.Warnings, state.Damaged...)
	return plan, nil
}

// Revision opens a revision from a state store, by a prefix of its digest or, with none, the one that was deployed last.
// The name may be empty if the store holds one deployment.
func Revision(ctx context.Context, state, name, revision string, secrets manifest.Source) (*manifest.Deployment, error) {
	location, err := store.Open(state)
	if err != nil {
		return nil, err
	}
	if name, err = location.Pick(ctx, name); err != nil {
		return nil, err
	}
	stored := location.Store(name)
	digest, err := findRevision(ctx, stored, name, revision)
	if err != nil {
		return nil, err
	}
	bundle, err := stored.Revision(ctx, digest)
	if err != nil {
		return nil, fmt.Errorf("reading revision %s of %s: %w", short(digest), name, err)
	}
	return manifest.OpenBundle(bundle, secrets)
}

func findRevision(ctx context.Context, stored store.Store, name, prefix string) (string, error) {
	if prefix == "" {
		state, err := stored.Load(ctx)
		if err != nil {
			return "", err
		}
		if state.Record == nil || state.Record.Revision == "" {
			return "", errors.New(strings.Join(append(state.Damaged, "no revision of "+name+" is recorded; name a manifest"), "\n"))
		}
		return state.Record.Revision, nil
	}
	digests, err := stored.Revisions(ctx)
	digests = slices.DeleteFunc(digests, func(digest string) bool {
		return !strings.HasPrefix(digest, "sha256:"+strings.TrimPrefix(prefix, "sha256:"))
	})
	switch {
	case err != nil:
		return "", err
	case len(digests) == 0:
		return "", fmt.Errorf("the state has no revision %s of %s; `fleetplan history` lists those that were deployed", prefix, name)
	case len(digests) > 1:
		return "", fmt.Errorf("%d revisions of %s start with %s; give more of the digest", len(digests), name, prefix)
	}
	return digests[0], nil
}

package executor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/internal/diag"
	"github.com/fleetplan/fleetplan/internal/environment"
	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/ledger"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/internal/store"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

// fanOut bounds how many hosts are read or staged at once.
const fanOut = 32

// run is the state of one deploy or verify. Only the loop's tasks touch it.
type run struct {
	world  fleet.World
	store  store.Store
	driver loop.Driver
	holder fleet.Holder
	seed   string

	deployment *manifest.Deployment
	opts       Options
	selection  roster.Selection
	random     *rand.Rand
	stored     store.State

	*cast
	surveyedAt time.Time
	lease      lease
	record     *ledger.Record
	commits    loop.Shared
	// storedRecord is the record as the store has it.
	storedRecord []byte
	plan         *planner.Plan
	// revisions are stored revisions that ledgers name.
	revisions map[string]pastRevision
	// busyHosts have a turn in flight, so that groups rolling side by side take turns on them.
	busyHosts map[string]bool

	attempts int
	warned   map[string]bool
	failures []Failure
	// halted says why nothing new may start.
	halted   string
	stopping bool
	outcome  Outcome
	reason   string
}

// newRun finds whatever is wrong with the input before any connection is made.
func newRun(ctx context.Context, d *manifest.Deployment, opts Options, env environment.Environment) (*run, error) {
	r := &run{
		world: env.World, store: env.Store, driver: env.Driver, holder: env.Holder, seed: env.Seed,
		deployment: d, opts: opts,
		random:    rand.New(rand.NewChaCha8(sha256.Sum256([]byte("jitter" + env.Seed)))),
		revisions: map[string]pastRevision{}, busyHosts: map[string]bool{}, warned: map[string]bool{},
	}
	var err error
	if r.selection, err = roster.Select(d, opts.Instances, opts.Exclude); err != nil {
		return nil, err
	}
	if err := checkGateNames(d, opts.SkipGates); err != nil {
		return nil, err
	}
	if r.stored, err = env.Store.Load(ctx); err != nil {
		return nil, err
	}
	if r.stored.Record != nil {
		r.storedRecord = r.stored.Record.Encode()
	}
	r.record = r.recordFromStore()
	indexes, err := roster.Indexes(d, recordSnapshot(r.record).Indexes)
	if err != nil {
		return nil, err
	}
	if r.cast, err = r.newCast(indexes); err != nil {
		return nil, err
	}
	return r, nil
}

func checkGateNames(d *manifest.Deployment, skipped []string) error {
	var known []string
	for _, group := range d.Groups {
		for _, gate := range group.Gates {
			known = append(known, gate.Name)
		}
	}
	var problems diag.List
	for _, name := range skipped {
		if !slices.Contains(known, name) {
			problems.Addf(diag.Pos{File: "--skip-gate"}, "the manifest has no gate %q%s", name, diag.DidYouMean(name, known))
		}
	}
	return problems.Err()
}

func (r *run) execute(purpose func(*run, *loop.Task)) *Result {
	r.emit(Event{Type: RunStarted, Format: EventFormat, Deployment: r.deployment.Name})
	for _, damage := range r.stored.Damaged {
		r.warn(place{}, "%s; going on from the hosts' ledgers", damage)
	}
	err := loop.Run(r.driver, func(t *loop.Task) {
		if r.opts.Stop != nil {
			t.Go(r.listenForStop)
		}
		purpose(r, t)
	})
	if err != nil {
		r.end(Interrupted, "interrupted; steps that had started go on by themselves")
	}
	result := r.result()
	r.emit(Event{Type: RunFinished, Result: result})
	return result
}

func (r *run) listenForStop(t *loop.Task) {
	r.stopping, _ = loop.Call(t, func(ctx context.Context, stop <-chan struct{}) (bool, error) {
		select {
		case <-stop:
			return true, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}, r.opts.Stop)
}

// over says that nothing new may start.
func (r *run) over() bool { return r.halted != "" || r.stopping }

func (r *run) halt(format string, args ...any) {
	if r.halted == "" {
		r.halted = fmt.Sprintf(format, args...)
	}
}

// pause sleeps, unless the run is over first.
func (r *run) pause(t *loop.Task, d time.Duration) { t.UntilOr(t.Now().Add(d), r.over) }

// jitter is between d and twice that, so that rivals do not collide again.
func (r *run) jitter(d time.Duration) time.Duration {
	return d + time.Duration(r.random.Int64N(int64(d)))
}

func (r *run) newAttempt() string {
	r.attempts++
	return fmt.Sprintf("%s-%d", r.holder.ID, r.attempts)
}

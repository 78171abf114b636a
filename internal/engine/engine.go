// Package engine carries out commands on a fleet. Each is a short function that asks for passes; the packages below it do the work.
//
// Errors travel up. A part returns a report.Problem, and whoever decides what follows from it reports it:
// a command refuses or halts the run, and a rollout spends its budget.
package engine

import (
	"cmp"
	"context"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/applied"
	"github.com/fleetplan/fleetplan/internal/engine/bake"
	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/checks"
	"github.com/fleetplan/fleetplan/internal/engine/commands"
	"github.com/fleetplan/fleetplan/internal/engine/control"
	"github.com/fleetplan/fleetplan/internal/engine/environment"
	"github.com/fleetplan/fleetplan/internal/engine/history"
	"github.com/fleetplan/fleetplan/internal/engine/hooks"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/lease"
	"github.com/fleetplan/fleetplan/internal/engine/machines"
	"github.com/fleetplan/fleetplan/internal/engine/members"
	"github.com/fleetplan/fleetplan/internal/engine/notify"
	"github.com/fleetplan/fleetplan/internal/engine/pass"
	"github.com/fleetplan/fleetplan/internal/engine/pauses"
	"github.com/fleetplan/fleetplan/internal/engine/pools"
	"github.com/fleetplan/fleetplan/internal/engine/provision"
	"github.com/fleetplan/fleetplan/internal/engine/record"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/engine/revisions"
	"github.com/fleetplan/fleetplan/internal/engine/rollout"
	"github.com/fleetplan/fleetplan/internal/engine/survey"
	"github.com/fleetplan/fleetplan/internal/engine/update"
	"github.com/fleetplan/fleetplan/internal/engine/verify"
	"github.com/fleetplan/fleetplan/internal/state/ledger"
	"github.com/fleetplan/fleetplan/internal/state/store"
	"github.com/fleetplan/fleetplan/manifest"
)

// Request is one command's input.
type Request struct {
	Deployment  *manifest.Deployment
	Options     run.Options
	Environment environment.Environment
}

// engine joins the parts that last for a whole run. Only the loop's tasks touch them.
type engine struct {
	request Request
	// stored is the state as the run found it.
	stored store.State

	report    *report.Reporter
	control   *control.Control
	claimant  *lease.Claimant
	lease     *lease.Lease
	calls     *call.Caller
	record    *record.Record
	revisions *revisions.Revisions
	fleet     *instance.Fleet
	machines  *machines.Machines
	pools     *pools.Pools
	checker   checks.Checker
	verifier  verify.Verifier
	pauses    *pauses.Pauses
	history   *history.History
	notifier  *notify.Notifier
	pace      *rollout.Pace

	// pass is the latest, and the one that the run began with is a plain deploy's.
	pass    *converger
	summary summary
}

// newEngine finds whatever is wrong with the input before any connection is made. kind is the command's name in history.
func newEngine(ctx context.Context, request Request, kind string) (*engine, error) {
	d, opts, env := request.Deployment, request.Options, request.Environment
	if err := checkInput(d, opts); err != nil {
		return nil, err
	}
	stored, err := env.Store.Load(ctx)
	if err != nil {
		return nil, err
	}
	e := &engine{request: request, stored: stored, fleet: instance.NewFleet(), summary: summary{kind: kind, revision: d}}
	e.report = report.New(env.Clock.Now, d.Mask)
	e.report.SuggestWith(opts.CommandLine)
	if opts.Events != nil {
		e.report.Listen(opts.Events)
	}
	e.control = control.New(e.report)
	e.claimant = lease.NewClaimant(env.Holder, env.Drivers, env.Seed)
	e.lease = lease.New(lease.Config{
		Deployment: d.Name, Store: env.Store, StoredEpoch: cmp.Or(stored.Record, &ledger.Record{}).Epoch, Wait: opts.LockWait, SkipUnreachable: opts.SkipUnreachable,
	}, e.claimant, e.report, e.control)
	e.calls = call.New(e.report, e.lease)
	e.record = record.New(stored.Record, e.lease, env.Store, e.report)
	e.revisions = revisions.New(d, env.Store, e.record)
	e.machines = machines.New(env.Drivers, e.revisions, e.record, e.report)
	e.pools = pools.New(env.Drivers, e.record.Drains(), e.calls, e.report)
	e.checker = checks.Checker{Runners: e.fleet, Recall: applied.Recall{Revisions: e.revisions, Report: e.report}, Report: e.report}
	e.verifier = verify.Verifier{Pools: e.pools, Checker: e.checker, Machines: e.record.Machines(), Report: e.report}
	e.pauses = &pauses.Pauses{
		Fleet: e.fleet, Record: e.record.Pauses(), Prober: e.checker, Calls: e.calls, Report: e.report, TTL: opts.PauseTTL, SkipUnreachable: opts.SkipUnreachable,
	}
	e.history = &history.History{
		Store: env.Store, Cache: history.NewCache(stored, e.fleet, e.record.Members(), e.verifier, e.report),
		Lease: e.lease, Report: e.report, Account: e.account, Unwatched: env.Simulated,
	}
	e.notifier = &notify.Notifier{Deployment: d, Fleet: e.fleet, Prober: e.checker, Report: e.report}
	e.pace = rollout.NewPace(e.control)
	return e, e.newPass(pass.Deploy(d, opts)).survey.Builder.Guess()
}

// newPass joins the parts that serve one pass, which becomes the latest.
func (e *engine) newPass(request pass.Pass) *converger {
	env := e.request.Environment
	reader := survey.Reader{
		Checker: e.checker, Recall: applied.Recall{Revisions: e.revisions, Report: e.report}, Members: e.record.Members(),
		Calls: e.calls, Report: e.report, MissingSecrets: request.Target.MissingSecrets(), Lines: e.request.Options.Diff, Recurring: request.Recurring(),
	}
	builder := &survey.Builder{
		Pass: request, Drivers: env.Drivers, Fleet: e.fleet, Machines: e.machines, Pools: e.pools, Record: e.record,
		Revisions: e.revisions, Control: e.control, Report: e.report,
	}
	surveyor := &survey.Survey{
		Pass: request, Builder: builder, Reader: reader, Fleet: e.fleet, Machines: e.machines, Pools: e.pools, Record: e.record,
		Lease: e.lease, Control: e.control, Report: e.report, ConnectAhead: e.request.Options.LockWait == 0,
	}
	provisioner := &provision.Provisioner{
		Target: request.Target, Fleet: e.fleet, Machines: e.machines, Record: e.record, Builder: builder, Pools: e.pools,
		Anchors: e.lease, DeleteAllowed: request.DeleteAllowed, ExtendLease: surveyor.ExtendLease, Calls: e.calls, Control: e.control, Report: e.report,
	}
	runner := commands.Runner{Pass: request, Runners: e.fleet, Prober: e.checker, Barriers: e.record.Revisions(), Calls: e.calls, Report: e.report}
	updater := &update.Updater{
		Pass: request, Seed: env.Seed, Fleet: e.fleet, Pools: e.pools, Checker: e.checker, Reader: reader, Revisions: e.revisions, Commands: runner,
		Members: members.Steps{Fleet: e.fleet, Record: e.record.Memberships(), Commands: runner, Report: e.report}, Pauses: e.pauses,
		Provisioner: provisioner, Record: e.record, Lease: e.lease, Calls: e.calls, Control: e.control, Report: e.report,
	}
	baker := &bake.Baker{
		Pass: request, Fleet: e.fleet, Drivers: env.Drivers, Pools: e.pools, Checker: e.checker, Record: e.record.Bakes(), Control: e.control, Report: e.report,
	}
	e.pass = &converger{
		engine: e, request: request, survey: surveyor, provisioner: provisioner, updater: updater,
		hooks: hooks.Hooks{Fleet: e.fleet, Record: e.record.Hooks(), Commands: runner, Calls: e.calls, Control: e.control},
		roller: &rollout.Roller{
			Fleet: e.fleet, Updater: updater, Baker: baker, Pools: e.pools, Checker: e.checker, Verifier: e.verifier, Moves: provisioner, History: e.history,
			Drains: e.record.Drains(), Clusters: e.record.Clusters(), Accounts: &rollout.Accounts{}, Pace: e.pace,
			Lease: e.lease, Control: e.control, Report: e.report,
		},
	}
	return e.pass
}

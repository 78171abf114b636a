// Package update takes one instance through its turn: drain, steps, watch and enable, or its deletion, or its move to a new machine.
package update

import (
	"slices"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/checks"
	"github.com/fleetplan/fleetplan/internal/engine/control"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/jobs"
	"github.com/fleetplan/fleetplan/internal/engine/lease"
	"github.com/fleetplan/fleetplan/internal/engine/logs"
	"github.com/fleetplan/fleetplan/internal/engine/members"
	"github.com/fleetplan/fleetplan/internal/engine/pass"
	"github.com/fleetplan/fleetplan/internal/engine/pools"
	"github.com/fleetplan/fleetplan/internal/engine/provision"
	"github.com/fleetplan/fleetplan/internal/engine/record"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/state/ledger"
	"github.com/fleetplan/fleetplan/planner"
)

// Pools take an instance out of service, and return it.
type Pools interface {
	Of(*instance.Instance) pools.Entries
	ReadEntries(*loop.Task, pools.Entries) error
	Respect(t *loop.Task, i *instance.Instance, look func()) error
	Around(t *loop.Task, on *instance.Instance, skipDrain bool, change pools.Change) error
	Drain(t *loop.Task, entries pools.Entries, isNew bool) error
	Withhold(*loop.Task, pools.Entries) error
	KeepDrained(*loop.Task, pools.Entries) error
	Moved(i *instance.Instance, followers func() []*instance.Instance)
	Enable(*loop.Task, pools.Entries) error
	Discard(t *loop.Task, substitute, old *instance.Instance) error
	Retire(*loop.Task, *instance.Instance) error
}

// Checker asks an instance's checks once: Look the new ones, and ObserveHealth those of the revision that it runs.
type Checker interface {
	ObserveHealth(*loop.Task, *instance.Instance)
	Look(*loop.Task, *instance.Instance) *report.Problem
	Needed(*loop.Task, *instance.Instance, *instance.Job, run.Phase) (checks.Answer, *report.Problem)
}

// Pauses stand around one instance's work.
type Pauses interface {
	Around(t *loop.Task, i *instance.Instance, wanted bool, work func(*loop.Task) error) error
	RunOn(*instance.Instance) bool
	Follow(*instance.Instance) bool
}

// Reader reads a new machine.
type Reader interface {
	Read(*loop.Task, *instance.Instance)
}

// Updater is what the turns of one pass share.
type Updater struct {
	Pass pass.Pass
	// Seed is secret, since ledgers' keys derive from it.
	Seed        string
	Fleet       *instance.Fleet
	Pools       Pools
	Checker     Checker
	Reader      Reader
	Revisions   Revisions
	Commands    jobs.Commands
	Members     members.Steps
	Pauses      Pauses
	Provisioner *provision.Provisioner
	Record      *record.Record
	Lease       *lease.Lease
	Calls       *call.Caller
	Control     *control.Control
	Report      *report.Reporter
}

// Group is what a turn asks of the rollout that it is part of.
type Group interface {
	// AwaitLeave waits until the gates let all instances in flight go.
	AwaitLeave(t *loop.Task, at report.Place) error
	// AwaitSync waits until the gates see the instance in sync.
	AwaitSync(t *loop.Task, at report.Place, i *instance.Instance, purpose string) error
	HasGates() bool
	// KeepsFloor is the last check before the turn drains or stops anything.
	KeepsFloor(*loop.Task, *Turn) error
	// Deciding says that the turn has made its changes, and begins a look that ends its watch if it passes. The turn then says how that went.
	Deciding(*loop.Task, *Turn) (decided func(passed bool))
}

// Turn is one instance's update.
type Turn struct {
	with  *Updater
	group Group
	// instance and its entries change when it moves to a new machine. Events keep to the place that it began with.
	instance *instance.Instance
	entries  pools.Entries
	at       report.Place
	work     planner.Instance
	watch    Watch

	hold    *lease.Hold
	updates []*jobs.Update
	// foundDrained says that an earlier turn had left the instance drained.
	foundDrained bool
	readdressed  bool
	// left says that it has begun to take the instance out.
	left bool
}

// NewTurn changes nothing.
func (u *Updater) NewTurn(g Group, i *instance.Instance, work planner.Instance) *Turn {
	return &Turn{with: u, group: g, instance: i, entries: u.Pools.Of(i), at: i.Place(), work: work, hold: u.Lease.NewHold()}
}

func (u *Turn) Instance() *instance.Instance { return u.instance }
func (u *Turn) Place() report.Place          { return u.at }
func (u *Turn) Work() planner.Instance       { return u.work }

// Readdressed says that the turn has given the instance another address or name.
func (u *Turn) Readdressed() bool { return u.readdressed }

// Ending is how far a turn came.
type Ending int

const (
	// Concluded turns have succeeded or failed.
	Concluded Ending = iota
	// AwaitsGates turns are back in service. Finish must follow, once the gates see the group in sync.
	AwaitsGates
	// Closing turns are back in service. Finish must follow at once.
	Closing
	// Postponed turns have changed nothing, and must be admitted anew.
	Postponed
)

// Take is the turn.
func (u *Turn) Take(t *loop.Task, watch Watch) (Ending, error) {
	i := u.instance
	u.watch = watch
	u.with.Report.Tell(u.at, run.Event{Type: run.InstanceStarted, Message: string(u.work.Action)})
	if u.work.Passive() {
		return Concluded, u.adopt(t)
	}
	i.Observed.LogsIn = i.Observed.LogsIn && !i.Unreachable()
	u.foundDrained = i.Ledger().Drained || u.with.Record.Drains().Stranded(i.ID)
	held, err := u.hold.Take(t, i, u.at)
	switch {
	case err != nil:
		return Concluded, err
	case !held:
		return Postponed, nil
	}
	logs.Mark(t, i)
	err = u.carryOut(t)
	u.hold.Release(t)
	if err != nil {
		u.recordFailure(t, err)
		return Concluded, err
	}
	if u.with.Pass.Maintenance.Begins {
		return Concluded, nil
	}
	return u.settle(t)
}

// carryOut does the turn's work, unless someone else has drained the instance since the plan was made.
func (u *Turn) carryOut(t *loop.Task) error {
	i := u.instance
	if u.with.Pass.Maintenance.Begins {
		return u.park(t) // It makes such a drain its own.
	}
	if err := u.with.Pools.Respect(t, i, func() { u.with.Checker.ObserveHealth(t, i) }); err != nil {
		return err
	}
	if u.Drains() {
		u.with.Record.Drains().Begin(i.ID)
	}
	switch {
	case u.work.Action == planner.Delete:
		return u.delete(t)
	case u.work.Machine == planner.RecreateMachine:
		return u.paused(t, u.replace)
	}
	return u.paused(t, u.update)
}

// settle follows a turn whose instance is back in service, or gone.
func (u *Turn) settle(t *loop.Task) (Ending, error) {
	u.instance.Result().Disrupted = false
	if !u.group.HasGates() {
		return Closing, nil
	}
	if !u.instance.Result().Gone {
		if err := u.write(t, driver.Write{Done: true}, ledger.Entry{Enabled: true}); err != nil {
			return Concluded, err
		}
	}
	return AwaitsGates, nil
}

// update is a turn that leaves the instance on its machine.
func (u *Turn) update(t *loop.Task) error {
	if err := u.Prepare(t); err != nil {
		return err
	}
	err := u.with.Pools.Around(t, u.instance, u.with.Pass.Waivers.Drain, func() (bool, error) {
		err := u.change(t)
		return slices.ContainsFunc(u.updates, (*jobs.Update).Changed), err
	})
	if err == nil {
		err = u.checkNeeds(t)
	}
	if err != nil {
		return err
	}
	return u.enable(t)
}

// change takes the instance out, runs its jobs, and watches them come up.
func (u *Turn) change(t *loop.Task) error {
	all, err := u.leave(t)
	if err != nil {
		return err
	}
	inherited := slices.DeleteFunc(slices.Clone(all), func(j *jobs.Update) bool { return !j.InheritsRestart() })
	if err := u.makeWay(t, all); err != nil {
		return err
	}
	if err := u.joinAndApply(t, all); err != nil {
		return err
	}
	if err := u.runErrand(t); err != nil {
		return err
	}
	err = u.awaitHealthy(t)
	if err != nil && len(inherited) > 0 && !u.with.Lease.Lost() {
		u.with.Report.Warn(u.at, "an earlier run's handlers did not bring it up, so they run again: %v", err)
		return u.restartAndWatch(t, inherited)
	}
	return err
}

// makeWay stops the jobs that are to go or, if the disk changes under them, all.
func (u *Turn) makeWay(t *loop.Task, all []*jobs.Update) error {
	if u.work.Machine != planner.ChangeDisk {
		return u.stop(t, slices.DeleteFunc(slices.Clone(all), func(j *jobs.Update) bool { return !j.Work.Delete }))
	}
	if err := u.stop(t, all); err != nil {
		return err
	}
	return u.with.Provisioner.SettleDisk(t, u.instance)
}

func apply(t *loop.Task, updates []*jobs.Update) error {
	for _, j := range updates {
		do := j.Apply
		if j.Work.HandlersOnly {
			do = j.Repair
		}
		if err := do(t); err != nil {
			return err
		}
	}
	return nil
}

func (u *Turn) restartAndWatch(t *loop.Task, updates []*jobs.Update) error {
	for _, j := range updates {
		if err := j.Restart(t); err != nil {
			return err
		}
	}
	return u.awaitHealthy(t)
}

// delete is a turn that ends the instance. Its pauses are resumed while it is still known and, if they run there, while it has its machine.
func (u *Turn) delete(t *loop.Task) (err error) {
	if u.with.Pauses.RunOn(u.instance) {
		if err = u.paused(t, u.shutDown); err == nil {
			err = u.dispose(t)
		}
	} else {
		err = u.paused(t, func(t *loop.Task) error {
			if err := u.shutDown(t); err != nil {
				return err
			}
			return u.dispose(t)
		})
	}
	if err != nil {
		return err
	}
	return u.with.Provisioner.Forget(t, u.instance)
}

// dispose deletes the machine of an instance that has been shut down, or else its ledger.
func (u *Turn) dispose(t *loop.Task) (err error) {
	i, provisioner := u.instance, u.with.Provisioner
	if i.Provided() {
		err = provisioner.DropSubstitute(t, i)
	} else {
		err = u.with.Pools.Retire(t, i)
	}
	if err == nil {
		err = provisioner.DropRecord(t, i)
	}
	switch {
	case err != nil:
	case u.work.Machine == planner.DeleteMachine:
		err = u.destroy(t)
	default:
		err = u.write(t, driver.Write{Replace: true, Done: true})
	}
	if err != nil {
		return err
	}
	i.Observed.Ledger, i.Result().Gone = &ledger.Ledger{}, true
	return nil
}

// Package provision has providers make and delete instances' machines and disks, each written to the record first.
package provision

import (
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/control"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/machines"
	"github.com/fleetplan/fleetplan/internal/engine/record"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

const (
	// createFanOut bounds how many missing machines are made at once.
	createFanOut = 8
	// providerPatience is announced for a group that has left the manifest, with its cloud's timeout.
	providerPatience = 15 * time.Minute
)

// Builder renders an instance for another machine, and puts it in the fleet.
type Builder interface {
	Newcomer(*instance.Instance, *driver.Machine) (*instance.Instance, error)
	Succeed(old, newcomer *instance.Instance)
}

// Pools hear of machines that go.
type Pools interface {
	Discard(t *loop.Task, substitute, old *instance.Instance) error
	Retire(*loop.Task, *instance.Instance) error
	RetireBeside(t *loop.Task, substitute, old *instance.Instance) error
	Prune(t *loop.Task, deployment string, exists func(machine string) bool, evenLive bool) error
	Release(*instance.Instance)
	Forget(*instance.Instance)
}

// Anchors lose a machine or a host that is deleted.
type Anchors interface {
	Drop(t *loop.Task, machine string, hosts []*instance.Instance) bool
	Dismiss(t *loop.Task, i *instance.Instance, successors []*instance.Instance) (bool, error)
}

// Provisioner serves one pass.
type Provisioner struct {
	Target   *manifest.Deployment
	Fleet    *instance.Fleet
	Machines *machines.Machines
	Record   *record.Record
	Builder  Builder
	Pools    Pools
	Anchors  Anchors
	// DeleteAllowed is the pass's.
	DeleteAllowed bool
	// ExtendLease takes the lease to a new machine that is an anchor.
	ExtendLease func(*loop.Task)
	Calls       *call.Caller
	Control     *control.Control
	Report      *report.Reporter
}

func deadline(t *loop.Task, i *instance.Instance) time.Time {
	if want := i.Group().Machines; want != nil {
		return t.Now().Add(want.Cloud.Timeout)
	}
	return t.Now().Add(providerPatience)
}

// CreateAll makes the machines of instances that have none. One that fails halts the run.
func (p *Provisioner) CreateAll(t *loop.Task, missing []*instance.Instance) {
	loop.Each(t, missing, createFanOut, func(t *loop.Task, i *instance.Instance) {
		if p.Control.RoundOver() {
			return
		}
		if err := p.createMissing(t, i); err != nil {
			i.Result().Fail(p.Report, err)
			p.Control.Halt("the machine of %s could not be made", i.ID)
		}
	})
}

func (p *Provisioner) createMissing(t *loop.Task, i *instance.Instance) error {
	if earlier := p.Record.Machines().Creating(i.ID); earlier != nil && earlier.Request.Replaces != "" {
		// The run that deleted the old machine may have died before its pools heard.
		if err := p.Pools.Retire(t, i); err != nil {
			return err
		}
	}
	request, err := p.Intend(t, i, false)
	if err != nil {
		return err
	}
	newcomer, err := p.Create(t, i, request)
	if err != nil {
		return err
	}
	if newcomer.ID != i.ID {
		p.Record.Members().Remove(i.ID, false) // The provider has chosen another name.
	}
	p.assign(newcomer)
	return p.SettleDisk(t, newcomer)
}

// Intend records the machine that an instance is about to get. An earlier intent that still fits is kept.
func (p *Provisioner) Intend(t *loop.Task, i *instance.Instance, newName bool) (driver.Create, error) {
	owned := i.Observed.Owned
	request := driver.Create{Scope: owned.Provider.Scope, Machine: specFor(i)}
	if owned.Machine != nil {
		request.Replaces, request.Address = owned.Machine.Name, owned.Machine.Address
	}
	surges, _ := owned.Provider.Surges()
	request.Beside = newName && surges && i.Group().Update.Swap
	earlier := p.Record.Machines().Creating(i.ID)
	unmade := earlier != nil && (owned.Machine == nil || earlier.Request.Replaces == owned.Machine.Name && earlier.Request.Beside == request.Beside)
	switch {
	case unmade && !earlier.Failed && sameSpec(earlier.Request.Machine, request.Machine):
		return earlier.Request, nil
	case !i.Autoscaled():
		request.Machine.Name = owned.NextMachine(i.ID)
	case newName:
		request.Machine.Name = machines.SubstituteName(i.ID)
		request.Machine.Instance = i.Group().ID(request.Machine.Name)
	default:
		request.Machine.Name = i.Name
	}
	if owned.Provider.Substitutes() {
		for _, other := range p.Fleet.Group(i.Group().Name).Instances {
			request.Known = append(request.Known, other.Name)
		}
	}
	if err := p.DropSubstitute(t, i); err != nil {
		return request, err
	}
	p.Record.Machines().Intend(i.ID, request)
	return request, p.Record.Commit(t, i.Place())
}

// WarnOfNoSurge says with the plan, while a setting can still be changed, that a group will run one short.
func (p *Provisioner) WarnOfNoSurge(plan *planner.Plan) {
	for work := range plan.Work() {
		i := p.Fleet.Find(work.ID)
		if owned := i.Observed.Owned; owned != nil && owned.Machine != nil && owned.Machine.OffTarget != "" && i.Group().Update.Swap {
			if _, whyNot := owned.Provider.Surges(); whyNot != "" {
				p.Report.WarnOnce(report.Place{Group: i.Group().Name}, "each machine is drained before its substitute is made, in spite of create-swap-delete: %s", whyNot)
			}
		}
	}
}

func specFor(i *instance.Instance) driver.MachineSpec {
	spec, want, zone := driver.MachineSpec{Instance: i.ID}, i.Group().Machines, i.Wanted.Spec.Host.AZ
	if !want.Autoscaled {
		spec.VMType, spec.Networks, spec.AZ.Name = want.VMType, want.Networks, zone
		if at := slices.IndexFunc(want.AZs, func(az manifest.CloudItem) bool { return az.Name == zone }); at >= 0 {
			spec.AZ = want.AZs[at]
		}
	}
	return spec
}

func sameSpec(a, b driver.MachineSpec) bool {
	return a.AZ.Name == b.AZ.Name && roster.SameItem(a.VMType, b.VMType) && slices.EqualFunc(a.Networks, b.Networks, roster.SameItem)
}

// Create returns the instance on its new machine, which is not yet part of the fleet.
func (p *Provisioner) Create(t *loop.Task, i *instance.Instance, request driver.Create) (*instance.Instance, error) {
	at, until := i.Place(), deadline(t, i)
	p.Report.Waiting(at, run.PhaseMachine, until, "the provider to create machine %s", request.Machine.Name)
	machine, err := call.Change(p.Calls, t, at, run.PhaseMachine, i.Observed.Owned.Provider.Driver.Create, request)
	if err != nil {
		return nil, p.Report.Problem(at, run.PhaseMachine, "creating machine %s: %v", request.Machine.Name, err)
	}
	did := "created machine "
	if earlier := i.Observed.Owned.Substitute; earlier != nil && earlier.Name == machine.Name {
		did = "goes on with an earlier run's machine "
	}
	p.Report.Tell(at, run.Event{Type: run.MachineChanged, Phase: run.PhaseMachine, Message: did + machine.Name})
	p.Machines.Created(i.Observed.Owned, &machine)
	newcomer, err := p.Builder.Newcomer(i, &machine)
	if err != nil {
		return nil, p.Report.Wrap(at, run.PhaseMachine, err)
	}
	if !newcomer.Observed.LogsIn {
		return newcomer, nil
	}
	p.Report.Waiting(at, run.PhaseMachine, until, "machine %s to accept a connection", machine.Name)
	if err := p.awaitLogin(t, newcomer, until); err != nil {
		return nil, p.Report.Problem(at, run.PhaseMachine, "machine %s does not answer: %v", machine.Name, err)
	}
	p.Report.Waited(at, run.PhaseMachine)
	return newcomer, nil
}

func (p *Provisioner) awaitLogin(t *loop.Task, newcomer *instance.Instance, until time.Time) error {
	pace := call.NewBackoff(200*time.Millisecond, 5*time.Second)
	for {
		err := newcomer.Connect(t)
		if err == nil || p.Calls.Lease.Lost() || !t.Now().Before(until) {
			return err
		}
		pace.Sleep(t, until)
		newcomer.Observed.Unreachable = nil
	}
}

// Reject has the next run delete the instance's substitute, and make another.
func (p *Provisioner) Reject(i *instance.Instance) {
	if !p.Calls.Lease.Lost() {
		p.Record.Machines().Reject(i.ID)
	}
}

// Succeed makes the newcomer the instance, in the record and in the fleet.
func (p *Provisioner) Succeed(t *loop.Task, old, newcomer *instance.Instance) {
	p.Record.Machines().Move(old.ID, newcomer.ID, newcomer.Progress.Made.MachineSpec, newcomer.Observed.Facts.Root)
	p.Machines.Forget(old.ID)
	p.assign(newcomer)
	p.Builder.Succeed(old, newcomer)
	p.ExtendLease(t)
}

func (p *Provisioner) assign(newcomer *instance.Instance) {
	p.Machines.Assign(newcomer.ID, newcomer.Observed.Owned, newcomer.Progress.Made)
	p.Record.Machines().Number(newcomer.ID, newcomer.Wanted.Spec.Index)
}

package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/manifest"
)

// EarlierVersion is what processes report before fleetplan has restarted them.
const EarlierVersion = "earlier"

// Behaviour is how a process takes a restart. In the zero value it comes up in the usual time.
type Behaviour struct {
	// Start, if set, replaces the usual start-up time.
	Start        time.Duration
	NeverHealthy bool
	// CrashAfter, if set, is how long it stays healthy.
	CrashAfter time.Duration
	// Stale ignores the restart, and goes on as it was.
	Stale bool
}

type instanceKey struct{ deployment, id string }

// Instance is what is really the case on one instance.
type Instance struct {
	ID, Group, Name string
	// Restarts counts the times that a process of it was restarted.
	Restarts int

	fleet     *Fleet
	machine   *machine
	processes []*process
	servers   []*server
	inService bool
}

type process struct {
	job     string
	version string
	healthy bool
	// life changes with every start and stop, which cancels the timers of the one before.
	life int
	// owed are the handlers that a change has called for, whatever any ledger says.
	owed []string
}

// InService says that it is healthy and in all of its pools.
func (i *Instance) InService() bool { return i.inService }

// Healthy says that every process answers its checks.
func (i *Instance) Healthy() bool {
	return !slices.ContainsFunc(i.processes, func(p *process) bool { return !p.healthy })
}

// Drained says that some balancer has it drained.
func (i *Instance) Drained() bool {
	return slices.ContainsFunc(i.servers, func(s *server) bool { return s.drained })
}

// Version is what the job's process runs.
func (i *Instance) Version(job string) string { return i.process(job).version }

// Owed lists the handlers that have not run since a change called for them.
func (i *Instance) Owed() (owed []string) {
	for _, p := range i.processes {
		owed = append(owed, p.owed...)
	}
	return owed
}

// Serve starts every process at the version, as if something other than fleetplan had.
func (i *Instance) Serve(version string) {
	for _, p := range i.processes {
		p.life++
		p.version, p.healthy = version, true
	}
	i.settle()
}

// Crash ends every process.
func (i *Instance) Crash() {
	for _, p := range i.processes {
		i.stop(nil, p)
	}
}

func (i *Instance) process(job string) *process {
	at := slices.IndexFunc(i.processes, func(p *process) bool { return p.job == job })
	if at < 0 {
		at, i.processes = len(i.processes), append(i.processes, &process{job: job})
	}
	return i.processes[at]
}

// leave comes before anything that takes the instance out of service.
func (i *Instance) leave(by *Operator) {
	if i.inService && by != nil && i.fleet.Leaving != nil {
		i.fleet.Leaving(by, i)
	}
}

// settle comes after anything that may change whether the instance is in service.
func (i *Instance) settle() {
	i.fleet.settled++
	inService := i.Healthy() && !slices.ContainsFunc(i.servers, func(s *server) bool { return s.drained || s.unchecked })
	if inService != i.inService {
		if i.inService = inService; i.fleet.Changed != nil {
			i.fleet.Changed(i)
		}
	}
}

func (i *Instance) stop(by *Operator, p *process) {
	i.leave(by)
	p.life++
	p.healthy = false
	i.settle()
}

// restart takes on the job's version only if the files that call for a restart are in place.
func (i *Instance) restart(by *Operator, job *manifest.Job, dir string) {
	p := i.process(job.Name)
	version := p.version
	if !slices.ContainsFunc(job.Steps, func(step manifest.Step) bool {
		return len(step.Notify) > 0 && (step.File != nil || step.Artifact != nil) && i.machine.differs(dir, step) != ""
	}) {
		if version = job.Version; job.LiveVersion != nil {
			version = job.LiveVersion.Expect
		}
	}
	var behaviour Behaviour
	if i.fleet.Behave != nil {
		behaviour = i.fleet.Behave(i, version)
	}
	if behaviour.Stale {
		return
	}
	i.Restarts++
	i.stop(by, p)
	p.version = version
	i.start(p, behaviour)
}

func (i *Instance) start(p *process, behaviour Behaviour) {
	life := p.life
	become := func(after time.Duration, healthy bool) {
		i.fleet.After(after, func() {
			if p.life == life {
				p.healthy = healthy
				i.settle()
			}
		})
	}
	up := cmp.Or(behaviour.Start, i.fleet.Durations.Start)
	if !behaviour.NeverHealthy {
		become(up, true)
	}
	if behaviour.CrashAfter > 0 {
		become(up+behaviour.CrashAfter, false)
	}
}

// about returns the instance that a request's variables name, if any.
func (f *Fleet) about(env fleet.Env) *Instance {
	return f.instances[instanceKey{env["FLEETPLAN_DEPLOYMENT"], env["FLEETPLAN_GROUP"] + "/" + env["FLEETPLAN_INSTANCE"]}]
}

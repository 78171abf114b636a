package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/fleetplan/fleetplan/internal/environment"
	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/internal/store"
	"github.com/fleetplan/fleetplan/manifest"
)

var errKilled = errors.New("killed")

// Operator is one process of fleetplan.
type Operator struct {
	Deployment *manifest.Deployment
	// Store is empty unless it is replaced before Run.
	Store store.Store
	// Machine is where it runs. A lease of a dead process is free at once only to a run on the same one.
	Machine string
	// Requests counts its operations. Before, if set, is told of each one ahead of it.
	Requests int
	Before   func(request any)

	fleet    *Fleet
	id       string
	renderer *manifest.Renderer
	members  map[*Instance]*member
	guards   map[string]bool

	task        *loop.Task
	ended       []*loop.Op
	dead        bool
	frozenUntil time.Time
}

// member is an instance as this operator's manifest has it.
type member struct {
	manifest.Instance
	dir  string
	jobs []manifest.Job
}

// NewOperator adds the deployment's instances and pools to the fleet, where they are new. New instances run nothing.
func (f *Fleet) NewOperator(d *manifest.Deployment) (*Operator, error) {
	indexes, err := roster.Indexes(d, f.indexes[d.Name])
	if err != nil {
		return nil, err
	}
	if f.indexes[d.Name] == nil {
		f.indexes[d.Name] = map[string]int{}
	}
	maps.Copy(f.indexes[d.Name], indexes)
	o := &Operator{
		Deployment: d, Store: store.NewMemory(), Machine: "controller",
		fleet: f, id: fmt.Sprint("run", len(f.operators)+1), renderer: d.Renderer(indexes),
		members: map[*Instance]*member{}, guards: guardsOf(d),
	}
	f.operators[o.id] = o
	for _, group := range d.Groups {
		if len(group.Jobs) == 0 {
			continue
		}
		for _, instance := range o.renderer.Instances(group) {
			if err := o.enrol(instance); err != nil {
				return nil, err
			}
		}
	}
	return o, nil
}

func (o *Operator) enrol(instance manifest.Instance) error {
	f, key := o.fleet, instanceKey{o.Deployment.Name, instance.ID()}
	connection, err := o.renderer.Connection(instance)
	if err != nil {
		return err
	}
	m := &member{Instance: instance, dir: inHome(connection.Dir)}
	if m.jobs, err = o.renderer.Reveal(instance, m.dir); err != nil {
		return err
	}
	i := f.instances[key]
	if i == nil {
		i = &Instance{ID: key.id, Group: instance.Group.Name, Name: instance.Host.Name, fleet: f, machine: f.machine(instance.Host.Name)}
		f.instances[key], f.Instances = i, append(f.Instances, i)
	}
	o.members[i] = m
	for _, job := range m.jobs {
		i.process(job.Name)
	}
	for _, written := range instance.Group.Pools {
		spec, err := o.renderer.Pool(written)
		if err != nil {
			return err
		}
		name, err := o.renderer.Server(written, instance)
		if err != nil {
			return err
		}
		f.backend(spec).members[name] = i
	}
	i.settle()
	return nil
}

// Run calls the executor, which must be given the context. It returns when that does.
func (o *Operator) Run(t *loop.Task, call func(context.Context)) {
	o.task = t
	if memory, ok := o.Store.(*store.Memory); ok {
		memory.Now = t.Now
	}
	holder := fleet.Holder{ID: o.id, User: "operator", Machine: o.Machine, Started: t.Now(), Process: o.id}
	call(environment.With(context.Background(), environment.Environment{
		World: world{o}, Store: o.Store, Driver: driver{o}, Holder: holder, Seed: o.id,
	}))
	o.dead = true
}

// Kill ends the process where it stands. What it has sent still arrives.
func (o *Operator) Kill() { o.dead = true }

// Freeze suspends the process for a while, as a laptop's lid does.
func (o *Operator) Freeze(d time.Duration) { o.frozenUntil = o.task.Now().Add(d) }

// driver runs each of an operator's operations as a task of the simulation.
type driver struct{ *Operator }

type taskKey struct{}

func taskOf(ctx context.Context) *loop.Task { return ctx.Value(taskKey{}).(*loop.Task) }

func (d driver) Now() time.Time { return d.task.Now() }

func (d driver) Start(op *loop.Op) {
	if d.Requests++; d.Before != nil {
		d.Before(op.Request)
	}
	if d.dead {
		return
	}
	d.task.Go(func(t *loop.Task) {
		if channel, waits := op.Request.(<-chan struct{}); waits {
			t.Until(func() bool { return closed(channel) })
		}
		op.Perform(context.WithValue(context.Background(), taskKey{}, t))
		d.ended = append(d.ended, op)
	})
}

func closed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

func (d driver) Next(deadline time.Time) (op *loop.Op, err error) {
	d.task.UntilOr(deadline, func() bool { return d.dead || len(d.ended) > 0 })
	d.task.Sleep(d.frozenUntil.Sub(d.Now()))
	if d.dead {
		return nil, errKilled
	}
	if len(d.ended) > 0 {
		op, d.ended = d.ended[0], d.ended[1:]
	}
	return op, nil
}

package executor

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/ledger"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/manifest"
)

// cast is everyone in a run, rendered for one assignment of indexes.
type cast struct {
	indexes  map[string]int
	renderer *manifest.Renderer
	groups   []*group
	members  map[string]*member
	// managed are the members that have jobs, in the manifest's order.
	managed       []*member
	anchors       []*member
	balancers     []*balancer
	balancerByKey map[string]*balancer
	// controller stands for this machine where something has run_on: controller.
	controller *member
}

type group struct {
	*manifest.Group
	members []*member
	gates   []gate
}

// member is an instance, and what the run knows of it.
type member struct {
	manifest.Instance
	id     string
	name   string
	choice roster.Choice
	host   fleet.Host
	slot   fleet.Slot
	seats  []*seat
	// machine is equal for instances of different groups on one host.
	machine string

	// What reading the host found.
	facts       fleet.Facts
	unreachable error
	problem     *Failure
	reading     fleet.Reading
	ledger      *ledger.Ledger
	jobs        []*job
	probedAt    time.Time

	// What this run has done with it.
	hasWork    bool
	staged     bool
	inFlight   bool
	status     Status
	returnedAt time.Time
	// wrecked says that its turn failed after it may have left service.
	wrecked bool
}

// job is one job of a member, with its secrets revealed, and what was seen of it.
type job struct {
	manifest.Job
	env fleet.Env

	drift   []string
	matches bool
	// health is the failing check, and wrongVersion how the live version is wrong.
	health, wrongVersion *Failure
	version              *string
}

func (r *run) newCast(indexes map[string]int) (*cast, error) {
	c := &cast{
		indexes: indexes, renderer: r.deployment.Renderer(indexes), members: map[string]*member{}, balancerByKey: map[string]*balancer{},
		controller: &member{name: manifest.OnController, host: r.world.Controller()},
	}
	anchors := roster.Anchors(r.deployment)
	for _, spec := range r.deployment.Groups {
		g := &group{Group: spec}
		for _, instance := range c.renderer.Instances(spec) {
			m, err := r.newMember(c.renderer, instance, slices.Contains(anchors, instance.ID()))
			if err != nil {
				return nil, err
			}
			g.members = append(g.members, m)
			c.members[m.id] = m
		}
		if len(spec.Jobs) > 0 {
			c.managed = append(c.managed, g.members...)
		}
		c.groups = append(c.groups, g)
	}
	for _, id := range anchors {
		c.anchors = append(c.anchors, c.members[id])
	}
	for _, g := range c.groups {
		if err := r.seatGroup(c, g); err != nil {
			return nil, err
		}
		if err := r.gateGroup(c, g); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (r *run) newMember(renderer *manifest.Renderer, instance manifest.Instance, anchor bool) (*member, error) {
	connection, err := renderer.Connection(instance)
	if err != nil {
		return nil, err
	}
	// A template that fails for this instance alone is bad input too.
	if _, err := renderer.Jobs(instance); err != nil {
		return nil, err
	}
	id, host := instance.ID(), instance.Host
	machine := fmt.Sprint(instance.Address(), ":", connection.Port)
	if connection.Local {
		machine = host.Name // Each local name stands for a host of its own.
	}
	return &member{
		Instance: instance, id: id, name: host.Name, choice: r.selection.Of(id),
		host:    r.world.Host(fleet.Target{Name: host.Name, Address: host.Address, Connection: connection, Pinned: anchor}),
		slot:    fleet.Slot{Deployment: r.deployment.Name, Name: id},
		machine: machine,
		ledger:  &ledger.Ledger{},
	}, nil
}

// runners returns who may run something that has run_on, best first. self is nil outside a job.
func (c *cast) runners(runOn string, self *member) []*member {
	switch runOn {
	case manifest.OnInstance:
		return []*member{self}
	case manifest.OnController:
		return []*member{c.controller}
	}
	for _, g := range c.groups {
		if g.Name == runOn {
			return slices.SortedStableFunc(slices.Values(g.members), func(a, b *member) int {
				return cmp.Compare(a.reluctance(), b.reluctance())
			})
		}
	}
	for _, g := range c.groups {
		if m := c.members[g.ID(runOn)]; m != nil {
			return []*member{m}
		}
	}
	return nil
}

func (m *member) reluctance() int {
	switch {
	case m.unreachable != nil:
		return 3
	case m.choice == roster.Excluded:
		return 2
	case m.choice == roster.Unselected:
		return 1
	}
	return 0
}

func hostsOf(members []*member) []fleet.Host {
	hosts := make([]fleet.Host, len(members))
	for i, m := range members {
		hosts[i] = m.host
	}
	return hosts
}

func (m *member) place() place {
	if m.Group == nil {
		return place{}
	}
	return place{group: m.Group.Name, instance: m.id}
}

func (m *member) job(name string) *job {
	return m.jobs[slices.IndexFunc(m.jobs, func(j *job) bool { return j.Name == name })]
}

// standing is what the member adds to its group's capacity, on the latest evidence.
func (m *member) standing() roster.Standing {
	if m.unreachable != nil || m.problem != nil || m.wrecked {
		return roster.Broken
	}
	vouchedFor := false
	for _, s := range m.seats {
		if !s.inService() {
			return roster.Broken
		}
		vouchedFor = vouchedFor || s.balancer.readable()
	}
	standing := roster.Working
	for _, j := range m.jobs {
		switch {
		case j.health == nil:
		case m.ledger.Job(j.Name).Applied != nil:
			return roster.Broken
		case !vouchedFor:
			standing = roster.Unproven
		}
	}
	return standing
}

// env is the FLEETPLAN_* variables of a command that is about this member, and one of its jobs if given.
func (m *member) env(j *manifest.Job) fleet.Env {
	env := fleet.Env{
		"FLEETPLAN_DEPLOYMENT": m.slot.Deployment,
		"FLEETPLAN_GROUP":      m.Group.Name,
		"FLEETPLAN_INSTANCE":   m.name,
		"FLEETPLAN_INDEX":      strconv.Itoa(m.Index),
		"FLEETPLAN_ADDRESS":    m.Address(),
		"FLEETPLAN_VERSION":    versionOf(m.Group),
		"FLEETPLAN_DISK":       "",
	}
	if j == nil {
		return env
	}
	env["FLEETPLAN_JOB"], env["FLEETPLAN_VERSION"] = j.Name, j.Version
	if artifact := firstArtifact(*j); artifact != nil {
		folder := path.Join(artifact.Dest, artifact.Folder)
		if !path.IsAbs(folder) {
			folder = path.Join(m.facts.Dir, folder)
		}
		env["FLEETPLAN_ARTIFACT_DIR"] = folder
	}
	return env
}

// groupEnv is the FLEETPLAN_* variables of a command that is about a group or, with nil, the deployment.
func (r *run) groupEnv(g *group) fleet.Env {
	env := fleet.Env{"FLEETPLAN_DEPLOYMENT": r.deployment.Name, "FLEETPLAN_VERSION": versionOf(r.deployment.Groups...)}
	if g != nil {
		env["FLEETPLAN_GROUP"], env["FLEETPLAN_VERSION"] = g.Name, versionOf(g.Group)
	}
	return env
}

// versionOf is the version of the first job that has one.
func versionOf(groups ...*manifest.Group) string {
	for _, g := range groups {
		for _, j := range g.Jobs {
			if j.Version != "" {
				return j.Version
			}
		}
	}
	return ""
}

func firstArtifact(j manifest.Job) *manifest.Artifact {
	for _, step := range j.Steps {
		if step.Artifact != nil {
			return step.Artifact
		}
	}
	return nil
}

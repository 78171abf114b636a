package planner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fleetplan/fleetplan/internal/natural"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/manifest"
)

// Compile plans the way from what a fleet has to what a deployment wants.
// The same arguments give the same plan, byte for byte.
func Compile(want *manifest.Deployment, have Snapshot, opts Options) (*Plan, error) {
	selection, err := roster.Select(want, opts.Instances, opts.Exclude)
	if err != nil {
		return nil, err
	}
	indexes, err := roster.Indexes(want, have.Indexes)
	if err != nil {
		return nil, err
	}
	c := compiler{
		have: have, opts: opts, selection: selection,
		renderer: want.Renderer(indexes), whole: newScope(""), warnings: []string{},
	}
	plan := &Plan{Format: Format, Deployment: want.Name, Revision: want.Revision, Releases: want.Releases, Groups: []Group{}}
	for _, group := range want.Groups {
		planned, err := c.group(group)
		if err != nil {
			return nil, err
		}
		plan.Groups = append(plan.Groups, planned)
	}
	plan.Hooks = c.dueHooks(c.whole, want.Before, want.After)
	c.warnOfDeparted(indexes)
	plan.Warnings = c.warnings
	plan.Digest = digestOf(plan)
	return plan, nil
}

type compiler struct {
	have      Snapshot
	opts      Options
	selection roster.Selection
	renderer  *manifest.Renderer
	whole     *scope
	warnings  []string
}

func (c *compiler) warnf(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func (c *compiler) group(group *manifest.Group) (Group, error) {
	update, size := c.overridden(group.Update), len(group.Hosts)
	planned := Group{
		Name: group.Name, Size: size, Window: Batched, Serial: update.Serial,
		MaxFailures:  update.MaxFailures.Floor(size),
		MinAvailable: update.MinAvailable.Ceil(size),
		MinHealthyMS: update.MinHealthyTime.Milliseconds(),
	}
	if update.Sliding {
		planned.Window = Sliding
	}

	b := batcher{update: update, size: size, capacity: roster.Capacity{Floor: planned.MinAvailable}, batches: []Batch{}}
	own, anySelected := newScope(group.Name), false
	var candidates []candidate
	for _, instance := range c.renderer.Instances(group) {
		jobs, err := c.renderer.Jobs(instance)
		if err != nil {
			return Group{}, err
		}
		id := instance.ID()
		state := c.have.Instances[id]
		selected := c.selection.Of(id) == roster.Selected && !state.Unreachable
		anySelected = anySelected || selected
		leftBehind := !selected && !upToDate(jobs, state)
		own.include(id, jobs, leftBehind)
		c.whole.include(id, jobs, leftBehind)

		standing := state.standing()
		b.capacity.Add(standing)
		if !selected || len(jobs) == 0 {
			continue
		}
		if work := workFor(id, jobs, state, c.opts.Restart); len(work.Reasons) > 0 {
			candidates = append(candidates, candidate{work, standing, instance.Host.AZ, c.selection.Rank(id)})
		}
	}

	b.cut(candidates)
	planned.Batches = b.batches
	planned.WorstCaseOut = worstCaseOut(planned)
	if anySelected {
		planned.Hooks = c.dueHooks(own, group.Before, group.After)
	}
	if b.blocked != "" {
		c.warnf("%s: the rollout will halt at %s, because too few others are in service to keep min_available %d", group.Name, b.blocked, planned.MinAvailable)
	}
	c.warnOfJobs(group)
	return planned, nil
}

func (c *compiler) overridden(update manifest.Update) manifest.Update {
	if c.opts.Canaries != nil {
		update.Canaries = *c.opts.Canaries
	}
	if len(c.opts.MaxInFlight) > 0 {
		update.MaxInFlight = c.opts.MaxInFlight
	}
	return update
}

func upToDate(jobs []manifest.Job, state InstanceState) bool {
	return !state.Unfinished && !slices.ContainsFunc(jobs, func(job manifest.Job) bool {
		return state.Jobs[job.Name].Digest != job.Digest
	})
}

func (c *compiler) warnOfJobs(group *manifest.Group) {
	removed := map[string]bool{}
	for _, host := range group.Hosts {
		for name := range c.have.Instances[group.ID(host.Name)].Jobs {
			removed[name] = true
		}
	}
	for _, job := range group.Jobs {
		delete(removed, job.Name)
		if job.LiveVersion == nil {
			c.warnf("%s: job %s has no live_version, so what it really runs stays unverified", group.Name, job.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(removed)) {
		c.warnf("%s: job %s is no longer in the manifest; it is left as it is, not stopped", group.Name, name)
	}
}

func (c *compiler) warnOfDeparted(current map[string]int) {
	var departed []string
	for id := range c.have.Indexes {
		if _, stays := current[id]; !stays {
			departed = append(departed, id)
		}
	}
	if len(departed) == 0 {
		return
	}
	who := slices.MinFunc(departed, natural.Compare)
	if len(departed) > 1 {
		who += fmt.Sprintf(" and %d more", len(departed)-1)
	}
	c.warnf("no longer in the manifest, and left as they are, not drained or stopped: %s", who)
}

package executor

import (
	"io/fs"

	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

// pastRevision is a stored revision, with this run's secrets. One that could not be opened has only its error.
type pastRevision struct {
	deployment *manifest.Deployment
	err        error

	renderer  *manifest.Renderer
	instances map[string]manifest.Instance
}

func (r *run) pastRevision(t *loop.Task, digest string) *pastRevision {
	if r.revisions[digest] == nil {
		past := &pastRevision{err: fs.ErrNotExist}
		if digest == r.asked.Revision {
			past.deployment, past.err = r.asked, nil
		} else if digest != "" {
			var bundle *manifest.Bundle
			if bundle, past.err = loop.Call(t, r.store.Revision, digest); past.err == nil {
				past.deployment, past.err = r.asked.Open(bundle)
			}
		}
		r.revisions[digest] = past
	}
	return r.revisions[digest]
}

// render places the revision on the fleet as the run first needed it.
func (p *pastRevision) render(r *run) (*manifest.Renderer, map[string]manifest.Instance) {
	if p.deployment == nil || p.instances != nil {
		return p.renderer, p.instances
	}
	have := r.recordSnapshot()
	placed := planner.Place(p.deployment, have)
	indexes, _ := roster.Indexes(placed, have.Indexes) // With a clash of pins a seal may not match, and no worse.
	p.renderer, p.instances = placed.Renderer(indexes), map[string]manifest.Instance{}
	for _, g := range placed.Groups {
		for _, instance := range p.renderer.Instances(g) {
			p.instances[instance.ID()] = instance
		}
	}
	return p.renderer, p.instances
}

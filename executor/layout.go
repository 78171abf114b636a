package executor

import (
	"maps"
	"slices"

	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

// layout is what a cast is made from, besides the manifest.
type layout struct {
	// deployment has its machines.
	deployment  *manifest.Deployment
	indexes     map[string]int
	departedIDs []string
}

func (r *run) currentLayout() (l layout, err error) {
	have := r.recordSnapshot()
	if r.cast != nil {
		for _, m := range r.managed {
			// The record is written first, so it is never behind a ledger.
			if _, recorded := have.Indexes[m.id]; m.ledger.Exists() && (!recorded || r.record.Epoch == 0) {
				have.Indexes[m.id] = m.ledger.Index
			}
		}
	}
	l.deployment = planner.Place(r.written, have)
	l.departedIDs = r.findDeparted(l.deployment)
	l.indexes, err = roster.Indexes(l.deployment, have.Indexes)
	return l, err
}

func (l layout) equals(other layout) bool {
	return maps.Equal(l.indexes, other.indexes) && slices.Equal(l.departedIDs, other.departedIDs)
}

// locate asks the providers for their machines, and casts the run anew if anything has changed.
func (r *run) locate(t *loop.Task) bool {
	r.record.Members = roster.Migrate(roster.RenamesOf(r.written), r.record.Members)
	found, err := r.listEstate(t)
	if err != nil {
		return r.refuse(r.failure(place{}, PhaseMachine, "%v", err))
	}
	r.estate = found
	r.noteEstate()
	now, err := r.currentLayout()
	if err != nil {
		return r.refuse(r.failure(place{}, PhasePreflight, "%v", err))
	}
	if !r.outdated && len(found.sources) == 0 && now.equals(r.layout) {
		return true
	}
	if err := r.recast(now, r.formerGroups(t)); err != nil {
		return r.reject(err)
	}
	r.outdated = false
	return true
}

func (r *run) recast(l layout, former []*manifest.Group) (err error) {
	// Until its provider has been asked, nobody knows the names in an autoscaled group.
	if r.selection, err = roster.Select(l.deployment, r.opts.Instances, r.opts.Exclude, append(slices.Clone(l.departedIDs), r.knownIDs()...)...); err != nil && len(r.estate.sources) == 0 &&
		slices.ContainsFunc(l.deployment.Groups, func(g *manifest.Group) bool { return g.Machines != nil }) {
		err = nil
	}
	if err != nil {
		return err
	}
	next, err := r.newCast(l, former)
	if err != nil {
		return err
	}
	if r.cast != nil {
		for _, m := range slices.Concat(slices.Collect(maps.Values(next.members)), next.managed) {
			if before := r.members[m.id]; before != nil && before.machine == m.machine {
				m.unreachable, m.ledger = before.unreachable, before.ledger
			}
		}
		for _, m := range r.reported() {
			if m.gone && m.status != "" && !slices.Contains(r.retired, m) {
				r.retired = append(r.retired, m)
			}
		}
	}
	r.cast = next
	return nil
}

// knownIDs keeps a term that named an instance matching after the run has replaced or deleted it.
func (r *run) knownIDs() (ids []string) {
	if r.begun {
		ids = slices.Collect(maps.Keys(r.fates))
		for _, f := range r.fates {
			ids = append(ids, f.replaces)
		}
	}
	return ids
}

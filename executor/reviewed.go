package executor

import (
	"maps"
	"slices"

	"github.com/fleetplan/fleetplan/internal/natural"
)

// matchesReviewed refuses a reviewed plan that does not lead to the revision.
func (r *run) matchesReviewed(revision string) bool {
	switch reviewed := r.opts.Reviewed; {
	case reviewed.Deployment != r.asked.Name:
		return r.refuse(r.failure(place{}, PhasePlan, "the plan is for the deployment %s, not %s", reviewed.Deployment, r.asked.Name))
	case reviewed.Revision != revision:
		return r.refuse(r.failure(place{}, PhasePlan, "the plan was made from other inputs: revision %s, not %s", short(reviewed.Revision), short(revision)).
			withHint("give the manifest, ops files and variables that it was made from, or make a new plan"))
	}
	return true
}

// staleness holds a reviewed plan against the fleet as it is now.
func (r *run) staleness() (failures []*Failure) {
	if r.opts.Reviewed == nil || r.begun {
		return nil
	}
	have := r.snapshot()
	for id, state := range have.Instances {
		state.Spared = state.Unreachable
		have.Instances[id] = state
	}
	stale, err := r.opts.Reviewed.Stale(r.written, have)
	if err != nil {
		return []*Failure{r.failure(place{}, PhasePlan, "the plan cannot be checked: %v", err)}
	}
	for _, id := range slices.SortedFunc(maps.Keys(stale), natural.Compare) {
		at, what := place{group: groupOf(id), instance: id}, stale[id]
		if _, isInstance := have.Instances[id]; !isInstance {
			at, what = place{}, id+": "+what
		}
		failures = append(failures, r.failure(at, PhasePlan, "%s", what).withHint("make a new plan from the hosts with `fleetplan plan --refresh --out FILE`, and have it reviewed"))
	}
	return failures
}

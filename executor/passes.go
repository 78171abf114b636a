package executor

import (
	"maps"
	"slices"

	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/planner"
)

// rollOut carries out the plan. Where machines come and go it takes several
// passes, each planned afresh, because what is rendered depends on their addresses.
func (r *run) rollOut(t *loop.Task) {
	if !r.plan.HasWork() {
		return
	}
	r.changed = true
	stopGuard := t.Every(guardInterval, r.guardDrains)
	r.supply(t)
	r.runHooks(t, nil, r.plan.Before, r.deployment.Before, true)
	for r.updateGroups(t); !r.ended() && (r.moved || r.autoscalerMoved(t)); r.updateGroups(t) {
		r.follow(t)
		if r.replan(t, "the machines have changed") {
			r.supply(t)
		}
	}
	if r.flawless() {
		r.deleteInstances(t)
	}
	if r.flawless() {
		r.runHooks(t, nil, r.plan.After, r.deployment.After, false)
	}
	stopGuard(t)
	r.guardDrains(t)
	r.discardStaged(t)
}

// supply makes the machines that are missing, as one may be at any pass.
func (r *run) supply(t *loop.Task) {
	if r.provision(t) {
		r.replan(t, "the new machines are up")
	}
}

func (r *run) replan(t *loop.Task, why string) bool {
	if r.ended() {
		return false
	}
	r.discardStaged(t)
	r.moved, r.outdated = false, true
	if !r.survey(t) || !r.makePlan(t) {
		return false
	}
	r.noteMembers()
	if err := r.commit(t); err != nil {
		r.abort(r.failure(place{}, PhaseRecord, "%v", err))
		return false
	}
	r.abort(r.sweep(t))
	r.emit(Event{Type: Replanned, Plan: r.plan, Message: why})
	return true
}

// noticeMove ends the pass if a new address changes what others should run.
func (r *run) noticeMove(g *group) {
	for _, m := range r.renderedOtherwise(planner.Place(r.written, r.recordSnapshot())) {
		r.moved = true
		// An instance of a later group that has other work too waits for its own turn.
		if m.Group.Name == g.Name || m.upToDate() {
			r.followers[m.id] = true
		}
	}
}

// follow tells the followers the new addresses before the next machine moves. A cluster whose members
// all moved first would be left with no two that know where the other is.
func (r *run) follow(t *loop.Task) {
	if len(r.followers) == 0 {
		return
	}
	r.following = maps.Clone(r.followers)
	clear(r.followers)
	if r.replan(t, "others must learn a new address") {
		r.supply(t)
		r.updateGroups(t)
	}
	r.following = nil
}

// autoscalerMoved says that an autoscaled group is no longer as the pass found it.
func (r *run) autoscalerMoved(t *loop.Task) bool {
	if !slices.ContainsFunc(r.groups, (*group).autoscaled) || !r.plan.HasWork() {
		return false
	}
	now, err := r.listEstate(t)
	if err != nil {
		r.abort(r.failure(place{}, PhaseMachine, "%v", err))
		return false
	}
	return now.differs(r.estate)
}

// updateGroups goes through the groups in order. Adjacent ones that are not serial go side by side.
func (r *run) updateGroups(t *loop.Task) {
	var together []*rollout
	flush := func() {
		loop.Each(t, together, len(together), func(t *loop.Task, g *rollout) { g.update(t) })
		together = nil
	}
	for _, planned := range r.plan.Groups {
		g := r.newRollout(planned)
		alone := planned.Serial && (r.manages(g.group.Group) || len(planned.Before)+len(planned.After) > 0)
		if alone {
			flush()
		}
		together = append(together, g)
		if alone {
			flush()
		}
	}
	flush()
}

// deleteInstances takes the groups last to first, since a later one may rely on an earlier.
func (r *run) deleteInstances(t *loop.Task) {
	for _, planned := range slices.Backward(r.plan.Groups) {
		r.newRollout(planned).roll(t, true)
	}
}

package executor

import (
	"slices"

	"github.com/fleetplan/fleetplan/internal/loop"
)

// holdAnchors extends the lease, and the record, to anchors whose machines are new.
func (r *run) holdAnchors(t *loop.Task) {
	for _, m := range slices.Clone(r.anchors) {
		leaving := m.gone || m.inFlight && m.made == nil || m.holding != nil && !m.logsIn
		if !leaving && m.unreachable == nil && !r.anchoredOn(m) {
			r.holdAnchor(t, m)
		}
	}
	if err := r.commit(t); err != nil {
		r.abort(r.failure(place{}, PhaseRecord, "%v", err))
	}
}

// dropAnchor lets go of a machine that is about to be deleted. A rival still meets the claims on the others.
func (r *run) dropAnchor(t *loop.Task, machine string) {
	at := slices.IndexFunc(r.lease.anchors, func(a *anchor) bool { return a.machine == machine })
	if at < 0 {
		return
	}
	dropped := r.lease.anchors[at]
	if len(r.lease.anchors) == 1 {
		r.promote(t)
	}
	at = slices.Index(r.lease.anchors, dropped)
	r.lease.anchors = slices.Delete(slices.Clone(r.lease.anchors), at, at+1)
	r.lease.quorum = min(r.lease.quorum, len(r.lease.anchors)/2+1, len(r.lease.anchors))
	if dropped.stop != nil {
		dropped.stop(t)
	}
	_ = r.commit(t) // It only waits for a write that may be on its way there.
}

// promote makes an anchor of another host, so that the record outlives the last one. Any run finds it there, as it reads every host.
func (r *run) promote(t *loop.Task) {
	for _, m := range r.managed {
		if m.logsIn && m.unreachable == nil && !m.inFlight && !m.gone && !r.anchoredOn(m) {
			r.holdAnchor(t, m)
			return
		}
	}
}

func (r *run) anchoredOn(m *member) bool {
	return slices.ContainsFunc(r.lease.anchors, func(a *anchor) bool { return a.machine == m.machine })
}

func (r *run) holdAnchor(t *loop.Task, m *member) {
	if rival := r.claimAnchor(t, m); rival != nil {
		r.loseLease("a new anchor host has a claim of " + describeHolder(rival.Holder))
	}
	for _, a := range r.lease.anchors {
		r.keepClaim(t, a)
		r.lease.quorum = len(r.lease.anchors)/2 + 1
	}
}

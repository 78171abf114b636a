package executor

import (
	"fmt"

	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/planner"
)

// supervised says that the operator wants to step in between batches, so no window may slide across them.
func (r *run) supervised() bool {
	return r.opts.StopAfterCanaries || r.opts.StopAfterBatches > 0 || r.opts.ConfirmEach
}

// stopsBefore stops the run, as asked, if the batch is not to start.
func (r *run) stopsBefore(next planner.Batch) bool {
	switch o := r.opts; {
	case r.following != nil:
	case o.StopAfterCanaries && next.Kind != planner.CanaryBatch:
		r.stoppedAt = "stopped after the canaries, as asked"
	case o.StopAfterBatches > 0 && r.batches >= o.StopAfterBatches:
		r.stoppedAt = fmt.Sprintf("stopped after batch %d, as asked", r.batches)
	}
	return r.stoppedAt != ""
}

// openBatch comes before the first turn of each planned batch. It returns false if that may not start.
func (g *rollout) openBatch(t *loop.Task, turns []*turn) bool {
	next := turns[0]
	if next.number <= g.opened {
		return true
	}
	if g.stopsBefore(next.batch) {
		return false
	}
	if g.opts.ConfirmEach && g.batches > 0 && g.following == nil {
		var names []string
		for _, u := range turns {
			names = append(names, u.name)
		}
		if !g.agreed(t, fmt.Sprintf("Go on with batch %d of %d of %s (%s)?", next.number, len(g.plan.Batches), g.group.Name, list(names))) {
			g.stoppedAt = "the next batch was not confirmed"
			return false
		}
	}
	if g.opened = next.number; g.following == nil {
		g.batches++
	}
	return true
}

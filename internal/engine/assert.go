package engine

import (
	"slices"

	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/pass"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/planner"
)

// assert is the last stage. If the run had nothing to do, the survey has just read all that it needs.
func (c *converger) assert(t *loop.Task) {
	e := c.engine
	if e.control.RoundOver() || c.request.Deletes == pass.Everything {
		return
	}
	c.finalCheck(t, e.summary.changed && !c.observed)
}

func (c *converger) finalCheck(t *loop.Task, look bool) {
	e, instances := c.engine, c.asserted()
	c.checked = true
	if look {
		if err := e.verifier.Observe(t, instances); err != nil {
			e.report.Fail(err)
			return
		}
	}
	e.verifier.Assert(instances)
}

func (c *converger) asserted() []*instance.Instance {
	e := c.engine
	return slices.DeleteFunc(slices.Clone(e.fleet.Managed), func(i *instance.Instance) bool {
		return i.Unreadable() || i.Wanted.Removed || c.roller.Accounts.Failed(i) || (c.request.Recovery || c.request.Maintenance.Ends || c.request.Options.Repair) && !i.Selected()
	})
}

// endsWithOneRollout says that nothing which could change an instance follows the last turn of the plan's only rollout.
func (c *converger) endsWithOneRollout() bool {
	rollouts := 0
	for _, g := range c.plan.Groups {
		deletes := slices.ContainsFunc(g.Batches, func(b planner.Batch) bool { return b.Kind == planner.DeleteBatch })
		if deletes || len(g.After) > 0 || len(c.engine.fleet.Group(g.Name).Spec.Pools) > 0 {
			return false
		}
		rollouts += min(1, len(g.Batches))
	}
	return rollouts == 1 && len(c.plan.After) == 0 && !c.engine.machines.Any()
}

// observeEarly gathers the last stage's evidence while the last batch closes its ledgers. If that fails, the stage asks again.
func (c *converger) observeEarly(t *loop.Task) {
	c.observed = c.endsWithOneRollout() && c.engine.verifier.Observe(t, c.asserted()) == nil
}

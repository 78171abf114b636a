package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/diag"
	"github.com/fleetplan/fleetplan/internal/engine/control"
	"github.com/fleetplan/fleetplan/internal/engine/gates"
	"github.com/fleetplan/fleetplan/internal/engine/hooks"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/pass"
	"github.com/fleetplan/fleetplan/internal/engine/preflight"
	"github.com/fleetplan/fleetplan/internal/engine/provision"
	"github.com/fleetplan/fleetplan/internal/engine/record"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/engine/rollout"
	"github.com/fleetplan/fleetplan/internal/engine/survey"
	"github.com/fleetplan/fleetplan/internal/engine/update"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/internal/state/store"
	"github.com/fleetplan/fleetplan/planner"
)

// converger carries out one pass.
type converger struct {
	engine  *engine
	request pass.Pass

	survey      *survey.Survey
	provisioner *provision.Provisioner
	updater     *update.Updater
	roller      *rollout.Roller
	hooks       hooks.Hooks

	// agreed says that the pass has been let begin. A rollback may have several passes.
	agreed bool
	// plan is the present round's.
	plan *planner.Plan
	// owed says, by ID, why instances need work that the pass's reviewed plan does not have.
	owed map[string]string
	// observed says that the last stage already has its evidence, and checked that it has been run.
	observed, checked bool
}

// converge brings the fleet to the pass's target, under the lease. A dry run stops at the plan.
func (c *converger) converge(t *loop.Task) {
	e := c.engine
	err := c.prepare(t)
	if err == nil && c.request.DryRun {
		e.history.SaveCache(t, e.record.Encode(), e.machines.Known())
		e.control.End(run.Succeeded, "")
		return
	}
	if err == nil {
		err = c.begin(t)
	}
	if err != nil {
		e.control.Refuse(err)
		return
	}
	c.rollOut(t)
	if e.control.Flawless() {
		e.control.Abort(c.provisioner.PruneLost(t))
	}
	c.assert(t)
}

// prepare reads the hosts, plans, runs the preflight, and shows the plan.
func (c *converger) prepare(t *loop.Task) error {
	if err := c.makePlan(t, c.request); err != nil {
		return err
	}
	e := c.engine
	e.summary.shown = c.plan
	event := run.Event{Type: run.Planned, Plan: c.plan}
	leadsSomewhere := c.plan.HasWork() && c.request.Deletes != pass.Everything && !c.request.Options.Repair
	if leadsSomewhere {
		base := e.record.Revisions().LastVerified()
		if c.request.Rollback != nil {
			base = e.record.Revisions().Present()
		}
		event.From, _ = e.revisions.Open(t, base) // Without it the plan is shown with no changes.
		event.To = e.fleet.Layout.Deployment
	}
	e.report.Tell(report.Place{}, event)
	if leadsSomewhere && c.request.Rollback == nil {
		e.warnOfNoWayBack(t, c.plan)
	}
	c.preflight().WarnOfNoStop()
	c.warnOfMovedTags(c.plan)
	c.provisioner.WarnOfNoSurge(c.plan)
	c.provisioner.WarnOfLoneDisks()
	return nil
}

// makePlan plans from a new survey. request is the pass's own, or one that is Following in it.
func (c *converger) makePlan(t *loop.Task, request pass.Pass) error {
	if err := c.survey.Run(t); err != nil {
		return err
	}
	e := c.engine
	if e.record.Hooks().LackInputs() {
		if last, err := e.revisions.Open(t, e.record.Revisions().Present()); err == nil {
			e.record.Hooks().Refile(last)
		}
	}
	plan, err := planner.Compile(request.Target, c.survey.Snapshot(request, c.roller.Accounts), request.Options)
	if _, badInput := errors.AsType[*diag.Problem](err); badInput {
		return err
	} else if err != nil {
		return e.report.Wrap(report.Place{}, run.PhasePreflight, err)
	}
	c.plan, e.summary.planned = plan, true
	for work := range plan.Work() {
		e.fleet.Find(work.ID).Progress.HasWork = true
	}
	e.pools.Expect(request, plan)
	if err := c.check(t); err != nil {
		return err
	}
	for _, g := range e.fleet.Groups {
		if slices.ContainsFunc(g.Instances, func(i *instance.Instance) bool { return i.Progress.HasWork && !i.Pending() && !i.Leaving() }) {
			gates.Consult(t, e.report, g, e.record.Clusters())
		}
	}
	return c.foresee(t)
}

// check refuses a plan that the survey found unsafe.
func (c *converger) check(t *loop.Task) error {
	e := c.engine
	if e.lease.Lost() {
		return control.Declined(e.control.Halted())
	}
	if c.request.DryRun {
		e.warnOfRival(t)
	} else if err := e.refuseRival(t); err != nil {
		return err
	}
	if err := c.roller.Baker.Refuse(c.plan); err != nil {
		return err
	}
	if c.request.Reviewed != nil && !e.control.Begun() {
		return c.checkReviewed(t)
	}
	return errors.Join(c.preflight().Check(), c.checkReturns(), c.checkInstalled())
}

func (c *converger) preflight() preflight.Preflight {
	e := c.engine
	return preflight.Preflight{
		Pass: c.request, Plan: c.plan, Fleet: e.fleet, Pools: e.pools, Members: e.record.Members(),
		Report: e.report, Recorded: e.record.Snapshot, Begun: e.control.Begun(), Agreed: c.agreed || c.request.Recovery,
	}
}

// begin is all that comes between the plan and the first change.
func (c *converger) begin(t *loop.Task) error {
	e := c.engine
	if err := c.agree(t); err != nil {
		return err
	}
	if c.request.Rollback != nil && !e.control.Begun() {
		if err := c.updater.StageAll(t, c.plan); err != nil {
			return err
		}
	}
	if err := e.pauses.Begin(t, c.plan, c.request.Pauses); err != nil {
		return err
	}
	if e.control.Interrupted() {
		return control.ErrEnded
	}
	if err := c.storeIntent(t); err != nil {
		return err
	}
	c.agreed = true
	e.control.Begin()
	e.open(t, c.plan.HasWork())
	c.provisioner.RenameAll(t)
	e.control.Abort(c.provisioner.Sweep(t))
	return nil
}

// agree asks the preconditions and the operator. A change window may close while the question waits.
func (c *converger) agree(t *loop.Task) error {
	if c.request.Rollback != nil || !c.plan.HasWork() {
		return c.confirm(t)
	}
	if err := c.engine.checkPreconditions(t); err != nil || c.request.Pacing.Confirm == nil {
		return err
	}
	if err := c.confirm(t); err != nil {
		return err
	}
	return c.engine.checkPreconditions(t)
}

func (c *converger) confirm(t *loop.Task) error {
	ctl, ask := c.engine.control, c.request.Pacing.Confirm
	if ask == nil || !c.plan.HasWork() {
		return nil
	}
	agreed, err := control.Await(ctl, t, ask, c.plan)
	switch {
	case agreed:
		return nil
	case ctl.Interrupted():
	case ctl.Begun():
		ctl.Stop("the rest was not confirmed")
	case err != nil:
		return control.Declined("the plan was not confirmed: " + err.Error())
	default:
		return control.Declined("the plan was not confirmed")
	}
	return control.ErrEnded
}

// storeIntent stores what must outlive a crash before anything changes: the revision, the members and new secrets.
func (c *converger) storeIntent(t *loop.Task) error {
	e, target := c.engine, c.request.Target
	if _, err := loop.Call(t, e.request.Environment.Store.Save, store.Update{Revision: target.Revision, Bundle: target.Bundle()}); err != nil {
		return e.report.Problem(report.Place{}, run.PhaseRecord, "the state store cannot be written: %v", err)
	}
	if c.request.Options.Repair {
		e.record.Revisions().BeginRestart(c.request)
		return e.record.Commit(t, report.Place{})
	}
	// An undrain is no rollout, and must not change where a rollback would go.
	if !c.request.Maintenance.Ends {
		c.noteLasting(t)
		e.record.Revisions().Begin(c.request, c.plan, overrides(e.request.Options))
	}
	c.survey.Enrol()
	e.record.Hooks().Refile(target)
	var err error
	t.Both(func(t *loop.Task) { err = e.record.Commit(t, report.Place{}) }, func(t *loop.Task) { e.lease.Reserve(t, c.firstUpdates()) })
	if err != nil {
		return err
	}
	_, err = loop.Call(t, func(context.Context, struct{}) (struct{}, error) { return struct{}{}, target.SaveGenerated() }, struct{}{})
	return e.report.Wrap(report.Place{}, run.PhaseRecord, err)
}

// firstUpdates are the instances that the first batch updates, unless a hook, a new machine or a question comes before that.
func (c *converger) firstUpdates() (first []*instance.Instance) {
	if len(c.plan.Before) > 0 || c.request.Pacing.Supervised() || c.engine.machines.Any() {
		return nil
	}
	for _, g := range c.engine.pools.Order(c.plan.Groups) {
		if len(g.Before) > 0 {
			break
		}
		if len(g.Batches) == 0 {
			continue
		}
		for _, work := range g.Batches[0].Instances {
			if work.Action == planner.Update {
				first = append(first, c.engine.fleet.Find(work.ID))
			}
		}
		break
	}
	return first
}

// complete says that the pass did all that it set out to do.
func (c *converger) complete() bool { return c.engine.control.Flawless() && !c.engine.control.Ended() }

// recordEnd tells later runs how far the pass came. partial says of a rollback that it left some instances out.
func (c *converger) recordEnd(partial bool) {
	e := c.engine
	switch {
	case c.complete():
		success := record.Success{Pass: c.request, Skipped: c.survey.Skipped() > 0, Partial: partial, UpToDate: map[string]bool{}}
		for _, i := range e.fleet.Managed {
			upToDate := i.UpToDate()
			success.Lagging = success.Lagging || i.Wanted.Choice == roster.Unselected && !i.Wanted.Parked && !upToDate
			if !i.Wanted.Removed && !i.Result().Gone {
				success.UpToDate[i.ID] = upToDate
			}
		}
		c.roller.Baker.Settle()
		e.record.Revisions().Succeed(success)
	case e.control.Outcome() == run.RolloutFailed:
		e.record.Revisions().Fail()
	case e.control.Stopped() != "":
		e.record.Revisions().Stop(c.roller.Accounts.CanariesPassed(), c.roller.Accounts.Batches())
	}
}

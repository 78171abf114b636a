package engine

import (
	"cmp"
	"context"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/loop"
)

// command is what one of the engine's functions does.
type command struct {
	// kind is its name in history.
	kind string
	// errand is the one that it runs, if any.
	errand string
	// run refuses or halts the run with its error.
	run func(*engine, *loop.Task) error
	// complete, if set, adds what only this command knows to the result, however it ended.
	complete func(*engine, *run.Result)
}

func execute(ctx context.Context, request Request, c command) (*run.Result, error) {
	e, err := newEngine(ctx, request, c.kind)
	if err != nil {
		return nil, err
	}
	e.summary.errand = c.errand
	e.report.Tell(report.Place{}, run.Event{Type: run.RunStarted, Format: run.EventFormat, Deployment: request.Deployment.Name})
	for _, damage := range e.stored.Damaged {
		e.report.Warn(report.Place{}, "%s; going on from the hosts' ledgers", damage)
	}
	ended := false
	err = loop.Run(request.Environment.Clock, func(t *loop.Task) {
		if stop := request.Options.Stop; stop != nil {
			t.Go(func(t *loop.Task) { e.control.ListenForInterrupt(t, stop) })
		}
		e.control.Refuse(c.run(e, t))
		e.lease.Release(t)
		if e.control.Outcome() == "" && e.control.BadInput() == nil {
			e.control.End(run.Interrupted, "interrupted before any change")
		}
		ended = true
		e.announceEnd(t, c)
	})
	switch {
	case e.control.BadInput() != nil:
		return nil, e.control.BadInput()
	case err != nil && !ended:
		e.control.End(run.Interrupted, "interrupted; steps that had started go on by themselves")
	}
	result := c.result(e)
	e.report.Tell(report.Place{}, run.Event{Type: run.RunFinished, Result: result})
	return result, nil
}

func (c command) result(e *engine) *run.Result {
	result := e.result()
	if c.complete != nil {
		c.complete(e, result)
	}
	return result
}

// takeLease comes before any change. The end of the run releases it.
func (e *engine) takeLease(t *loop.Task) error {
	if err := e.pass.survey.Locate(t); err != nil {
		return err
	}
	return e.pass.survey.TakeLease(t)
}

// ending is what only a command can say of its end.
type ending struct {
	// failure, if set, is why the run failed.
	failure string
	// record, if set, tells later runs what this one achieved.
	record func()
	// last says that nothing follows which needs the lease.
	last bool
}

// finish is whatever must follow a run's changes, however they went.
func (e *engine) finish(t *loop.Task, end ending) {
	if e.control.Begun() {
		e.control.End(e.outcome(end.failure))
	}
	e.pauses.Resume(t, e.stillSucceeds)
	if e.control.Begun() && !e.lease.Lost() {
		for _, i := range e.fleet.Managed {
			e.record.Drains().Settle(i.ID, i.Ledger())
		}
		if end.record != nil {
			end.record()
		}
		if end.last {
			e.lease.Part()
		}
		if err := e.record.Commit(t, report.Place{}); err != nil {
			e.report.Warn(report.Place{}, "the end of the run was not recorded: %v; the ledgers are up to date", err)
		} else {
			e.lease.WriteSpare(t, e.record.Encode(), e.fleet)
		}
	}
	e.history.Close(t)
}

// stillSucceeds repeats the final check of a run that has succeeded so far, and fails the run if that does.
func (e *engine) stillSucceeds(t *loop.Task) bool {
	if e.control.Outcome() == run.Succeeded && e.pass.checked {
		if e.pass.finalCheck(t, true); !e.control.Flawless() {
			e.control.End(run.RolloutFailed, e.whyFailed()+" after the pauses were resumed")
		}
	}
	return e.control.Outcome() == run.Succeeded
}

func (e *engine) outcome(failure string) (run.Outcome, string) {
	failure = cmp.Or(failure, e.whyFailed())
	switch skipped := e.pass.survey.Skipped(); {
	case e.control.Interrupted():
		return run.Interrupted, "interrupted; instances in flight were finished"
	case failure != "":
		return run.RolloutFailed, failure
	case e.control.Stopped() != "":
		return run.WorkLeft, e.control.Stopped()
	case skipped > 0:
		return run.WorkLeft, "skipped " + report.Count(skipped, "unreachable host")
	}
	return run.Succeeded, ""
}

// whyFailed is empty if nothing has, since the run or its way back began.
func (e *engine) whyFailed() string {
	switch asserted := e.failedAssertions(); {
	case e.control.Halted() != "" || e.control.Flawless():
		return e.control.Halted()
	case asserted > 0:
		return "the final check found " + report.Count(asserted, "problem")
	}
	return report.Count(len(e.control.Failures()), "instance") + " failed, within max_failures"
}

func (e *engine) failedAssertions() (n int) {
	for _, failure := range e.control.Failures() {
		if failure.Phase == run.PhaseAssert {
			n++
		}
	}
	return n
}

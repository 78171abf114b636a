package update

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/jobs"
	"github.com/fleetplan/fleetplan/internal/engine/lease"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/state/ledger"
)

const (
	watchPoll = 500 * time.Millisecond
	// soakPoll is short, since a service that dies and is restarted is down only briefly.
	soakPoll = 100 * time.Millisecond
)

// Watch passes at the first moment from Min on at which the instance has been
// healthy, at the right version, for the Soak. It fails if it is not so at Max or later.
type Watch struct{ Min, Max, Soak time.Duration }

var awaited = map[run.Phase]string{run.PhaseWatch: "its health checks", run.PhaseLiveVersion: "its live version"}

func (u *Turn) awaitHealthy(t *loop.Task) error {
	i := u.instance
	if len(i.Wanted.Jobs) == 0 {
		return nil
	}
	startup, err := u.watch.run(t, u.with.Report, u.at, u.with.Lease, func(decides bool) *report.Problem {
		if !decides || u.with.Pauses.Follow(i) {
			return u.with.Checker.Look(t, i)
		}
		decided := u.group.Deciding(t, u)
		problem := u.with.Checker.Look(t, i)
		decided(problem == nil)
		return problem
	})
	i.Observed.ProbedAt = t.Now()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(u.updates, (*jobs.Update).Changed) {
		i.Result().Startup = startup
		start := ledger.Start{MS: startup.Milliseconds(), Instance: i.ID, On: t.Now().UTC().Format(time.DateOnly)}
		for _, work := range u.work.Jobs {
			if !work.Delete {
				u.with.Record.Revisions().NoteStart(i.Group().ID(work.Name), start)
			}
		}
	}
	u.with.Report.Tell(u.at, run.Event{Type: run.Healthy})
	return nil
}

// run returns how long the instance took to become healthy for good.
// The version is part of every look, so an old process that lingers cannot serve the soak.
func (w Watch) run(t *loop.Task, reporter *report.Reporter, at report.Place, held interface{ Lost() bool }, look func(decides bool) *report.Problem) (time.Duration, error) {
	start := t.Now()
	latest := start.Add(w.Max)
	pace, announce := call.NewPoll(watchPoll), reporter.Polling(at, latest)
	announce(run.PhaseWatch, "its health checks")
	var startup time.Duration
	var passAt time.Time
	relapsed := false
	for !held.Lost() {
		asked := t.Now()
		due := cmp.Or(passAt, start.Add(max(asked.Sub(start)+w.Soak, w.Min)))
		decides := !asked.Before(due)
		if problem := look(decides); problem != nil {
			if !passAt.IsZero() {
				passAt, announce, relapsed = time.Time{}, reporter.Polling(at, latest), true
			}
			announce(problem.Phase, "%s (%v)", awaited[problem.Phase], problem)
			if !t.Now().Before(latest) {
				return 0, w.failure(*problem, relapsed)
			}
			pace.Sleep(t, latest)
			continue
		}
		if passAt.IsZero() {
			startup, passAt = asked.Sub(start), due
			if !decides {
				reporter.Waiting(at, run.PhaseWatch, passAt, "it to stay healthy")
			}
		}
		if decides {
			return startup, nil
		}
		t.Sleep(min(max(soakPoll, min(watchPoll, w.Soak/100)), passAt.Sub(t.Now())))
	}
	return 0, reporter.Wrap(at, run.PhaseWatch, lease.ErrLost)
}

func (w Watch) failure(last report.Problem, relapsed bool) error {
	switch {
	case relapsed && w.Soak > 0:
		return last.Under("came up, but did not stay healthy for " + w.Soak.String())
	case relapsed:
		return last.Under("came up, but did not stay healthy")
	case last.Phase == run.PhaseWatch:
		return last.Under("not healthy after " + w.Max.String())
	}
	last.Message = "after " + w.Max.String() + " " + last.Message
	return &last
}

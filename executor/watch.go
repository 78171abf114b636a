package executor

import (
	"time"

	"github.com/fleetplan/fleetplan/internal/loop"
)

const (
	watchPoll = 500 * time.Millisecond
	// soakPoll is short, since a service that dies and is restarted is down only briefly.
	soakPoll = 100 * time.Millisecond
)

// watch passes at the first moment from MIN on at which the instance has been
// healthy, at the right version, for the soak. It fails if it is not so at MAX or later.
//
// The version is part of every look, so an old process that lingers cannot serve the soak.
func (u *turn) watch(t *loop.Task) *Failure {
	if len(u.jobs) == 0 {
		return nil
	}
	start := t.Now()
	window := [2]time.Duration{time.Duration(u.batch.WatchMS[0]) * time.Millisecond, time.Duration(u.batch.WatchMS[1]) * time.Millisecond}
	earliest, latest := start.Add(window[0]), start.Add(window[1])
	soak := time.Duration(u.plan.MinHealthyMS) * time.Millisecond

	if u.automaticRollback() {
		earliest, soak = start, 0
	}

	pace, announce := newBackoff(watchPoll), u.progress(u.place(), latest)
	announce(PhaseWatch, "its health checks")
	var healthyAt, passAt time.Time
	var relapses int
	for !u.lease.lost {
		asked := t.Now()
		if failure := u.look(t); failure != nil {
			if !passAt.IsZero() {
				passAt, announce = time.Time{}, u.progress(u.place(), latest)
				relapses++
			}
			announce(failure.Phase, "%s (%s)", awaited[failure.Phase], failure.Message)
			if !pace.sleep(t, latest) {
				return u.watchFailure(failure, window[1], soak, relapses)
			}
			continue
		}
		if passAt.IsZero() {
			healthyAt = asked
			if passAt = asked.Add(soak); passAt.Before(earliest) {
				passAt = earliest
			}
			if asked.Before(passAt) {
				u.waiting(u.place(), PhaseWatch, passAt, "it to stay healthy")
			}
		}
		if !asked.Before(passAt) {
			u.timeStart(healthyAt.Sub(start), t.Now())
			u.tell(u.place(), Event{Type: Healthy})
			return nil
		}
		t.Sleep(min(max(soakPoll, min(watchPoll, soak/100)), passAt.Sub(t.Now())))
	}
	return u.failure(u.place(), PhaseWatch, "%v", errLeaseLost)
}

func (u *turn) timeStart(took time.Duration, now time.Time) {
	if u.probedAt = now; !u.restarted {
		return
	}
	u.startup = took
	for _, work := range u.work.Jobs {
		if !work.Delete {
			u.recordStart(u.member, work.Name, now)
		}
	}
}

var awaited = map[Phase]string{PhaseWatch: "its health checks", PhaseLiveVersion: "its live version"}

// look asks every job's checks once, and returns the first that fails.
func (u *turn) look(t *loop.Task) *Failure {
	for _, j := range u.jobs {
		if j.health = u.checkHealth(t, u.member, j, j.Health); j.health != nil {
			return j.health
		}
		if j.wrongVersion = u.checkVersion(t, u.member, j, j.LiveVersion); j.wrongVersion != nil {
			return j.wrongVersion
		}
	}
	return nil
}

func (u *turn) watchFailure(last *Failure, limit, soak time.Duration, relapses int) *Failure {
	failure := *last
	switch {
	case relapses > 0 && soak > 0:
		failure.Message = "came up, but did not stay healthy for " + soak.String() + ": " + last.Message
	case relapses > 0:
		failure.Message = "came up, but did not stay healthy: " + last.Message
	case last.Phase == PhaseWatch:
		failure.Message = "not healthy after " + limit.String() + ": " + last.Message
	default:
		failure.Message = "after " + limit.String() + " " + last.Message
	}
	return &failure
}

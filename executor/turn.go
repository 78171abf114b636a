package executor

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/ledger"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/planner"
)

// turn is one instance's update.
type turn struct {
	*rollout
	*member
	work   planner.Instance
	batch  planner.Batch
	number int
	// holdDeadline is when waiting for another deployment to leave the host gives up.
	holdDeadline time.Time
}

type ending int

const (
	concluded ending = iota
	awaitsGates
	// postponed turns have changed nothing, and must be admitted anew.
	postponed
)

func (u *turn) place() place { return u.member.place() }

func (u *turn) take(t *loop.Task) (ending, *Failure) {
	u.tell(u.place(), Event{Type: InstanceStarted, Message: string(u.work.Action)})
	if u.work.Action == planner.Adopt {
		return concluded, u.adopt(t)
	}
	release, failure := u.holdHost(t)
	if failure != nil {
		return concluded, failure
	}
	if release == nil {
		return postponed, nil
	}
	failure = u.update(t)
	release(t)
	switch {
	case failure != nil:
		u.recordFailure(t, failure)
		return concluded, failure
	case len(u.group.gates) > 0:
		if failure := u.write(t, PhaseRecord, fleet.Write{Done: true}, ledger.Entry{Enabled: true}); failure != nil {
			return concluded, failure
		}
		return awaitsGates, nil
	default:
		return concluded, u.finish(t)
	}
}

// update is the turn proper.
func (u *turn) update(t *loop.Task) *Failure {
	drains := u.drains()
	jobs, failure := u.begin(t, drains)
	if failure != nil {
		return failure
	}
	u.status, u.wrecked = StatusUnfinished, true
	if drains {
		if failure := eachSeat(t, u.member, u.drain); failure != nil {
			return failure
		}
		u.tell(u.place(), Event{Type: Drained})
	}
	for _, j := range jobs {
		if failure := j.drain(t); failure != nil {
			return failure
		}
	}
	for _, j := range jobs {
		if failure := j.apply(t); failure != nil {
			return failure
		}
	}
	if failure := u.watch(t); failure != nil {
		return failure
	}
	if failure := u.enable(t); failure != nil {
		return failure
	}
	u.wrecked, u.returnedAt = false, t.Now()
	return nil
}

// idle says that the turn has nothing to run, as when an earlier one was cut short in its watch.
func (u *turn) idle() bool {
	return !slices.ContainsFunc(u.work.Jobs, func(work planner.JobWork) bool {
		known := u.ledger.Job(work.Name)
		return !work.Adopt && (!u.resumes(work) || !known.Work.Watching || len(known.Owed) > 0)
	})
}

// resumes says that the job goes on where an interrupted turn with the same content left it.
// It starts again after a failure, or if running it all has left it in need of repair.
func (u *turn) resumes(work planner.JobWork) bool {
	j, progress := u.job(work.Name), u.ledger.Job(work.Name).Work
	if progress == nil || u.ledger.Failure != "" {
		return false
	}
	content := contentOf(u.ledger, j)
	faulty := j.health != nil || j.wrongVersion != nil || len(j.drift) > 0
	return progress.Digest == content.Digest && progress.Seal == content.Seal && (!progress.Watching || !faulty)
}

func (u *turn) drains() bool { return len(u.seats) > 0 && !u.opts.SkipDrain && !u.idle() }

// disrupts says that the gates must be asked. An instance that an earlier turn
// left down has passed them already, and may be what keeps them shut.
func (u *turn) disrupts() bool {
	down := u.ledger.Unfinished && slices.ContainsFunc(u.jobs, func(j *job) bool { return j.health != nil })
	return !u.idle() && !down
}

func (u *turn) begin(t *loop.Task, drains bool) (jobs []*jobTurn, failure *Failure) {
	u.ledger.Key = u.ledgerKey()
	begin := &ledger.Begin{Key: u.ledger.Key, Index: u.Index, Drain: drains || u.drainedByUs(u.member), Jobs: map[string]ledger.Content{}}
	entries := []ledger.Entry{{Begin: begin}}
	for _, work := range u.work.Jobs {
		j := u.job(work.Name)
		if work.Adopt {
			entries = append(entries, ledger.Entry{Job: j.Name, Applied: u.applied(j)})
			continue
		}
		if !u.resumes(work) {
			begin.Jobs[j.Name] = contentOf(u.ledger, j)
		}
		jobs = append(jobs, &jobTurn{turn: u, job: j, repair: work.Repair || j.health != nil, restart: work.Restart})
	}
	return jobs, u.write(t, PhaseRecord, fleet.Write{}, entries...)
}

func (u *turn) ledgerKey() string {
	return cmp.Or(u.ledger.Key, fmt.Sprintf("%x", sha256.Sum256([]byte(u.seed+u.id))))
}

func (u *turn) drain(t *loop.Task, s *seat) *Failure {
	// A command may fail for a server that its balancer has never heard of.
	if s.balancer.readable() && !s.balancer.servers.Complete && !s.inService() && u.work.Action == planner.Create {
		return nil
	}
	return u.drainSeat(t, s)
}

func (u *turn) enable(t *loop.Task) *Failure {
	if len(u.seats) == 0 {
		return nil
	}
	failure := eachSeat(t, u.member, u.enableSeat)
	if failure == nil {
		u.tell(u.place(), Event{Type: Enabled})
	} else if u.ledger.Drained {
		// Otherwise it would come back by itself later, or serve behind only some of its balancers.
		if again := eachSeat(t, u.member, u.drainSeat); again != nil && !u.lease.lost {
			u.warn(u.place(), "could not be drained again: %s", again.Message)
		}
	}
	return failure
}

func (u *turn) adopt(t *loop.Task) *Failure {
	u.ledger.Key, u.ledger.Index = u.ledgerKey(), u.Index
	for _, j := range u.jobs {
		u.ledger.Apply(ledger.Entry{Job: j.Name, Applied: u.applied(j)})
	}
	failure := u.finish(t)
	if failure != nil {
		u.ledger = &ledger.Ledger{}
	}
	return failure
}

// finish is the only write that replaces the journal: only after success is its every line known here.
func (u *turn) finish(t *loop.Task) *Failure {
	restart := u.ledger.Restart
	if u.opts.Restart {
		restart = u.record.Restart.ID
	}
	finished := u.ledger.Finished(u.deployment.Revision, restart)
	return u.write(t, PhaseRecord, fleet.Write{Replace: true, Done: true}, ledger.Entry{Snapshot: finished})
}

func (u *turn) recordFailure(t *loop.Task, failure *Failure) {
	if u.lease.lost || u.status != StatusUnfinished {
		return
	}
	entry := ledger.Entry{Failure: firstLine(failure.Message)}
	if unrecorded := u.write(t, PhaseRecord, fleet.Write{Done: true}, entry); unrecorded != nil {
		u.warn(u.place(), "the failure is not in its ledger, which only shows an unfinished update: %s", unrecorded.Message)
	}
}

// write adds entries to the instance's ledger, there and then here.
func (u *turn) write(t *loop.Task, phase Phase, write fleet.Write, entries ...ledger.Entry) *Failure {
	write.Fence, write.Slot, write.Lines = u.lease.fence, u.slot, ledger.Lines(entries...)
	if _, err := change(u.run, t, u.place(), phase, u.host.Write, write); err != nil {
		return u.failure(u.place(), phase, "its ledger cannot be written: %v", err)
	}
	u.note(entries...)
	u.staged = u.staged && !write.Done
	return nil
}

// note follows entries that the host has written itself.
func (u *turn) note(entries ...ledger.Entry) {
	for _, entry := range entries {
		u.ledger.Apply(entry)
	}
}

// applied describes a job for the ledger.
func (u *turn) applied(j *job) *ledger.Applied {
	applied := &ledger.Applied{Content: contentOf(u.ledger, j), Revision: u.deployment.Revision, Version: j.Version, Files: map[string]string{}}
	for _, step := range comparableSteps(j.Job, isFile) {
		if file := step.File; file != nil && !file.Absent {
			hash := fmt.Sprintf("%x", sha256.Sum256(file.Content))
			if file.Secret {
				hash = u.ledger.Seal(hash)
			}
			applied.Files[file.Dest] = hash
		}
	}
	for _, check := range j.Health {
		applied.Health = append(applied.Health, recordCheck(u.ledger, check))
	}
	if live := j.LiveVersion; live != nil {
		applied.LiveVersion = &ledger.LiveVersion{Check: recordCheck(u.ledger, live.Check), Extract: live.Extract, Expect: live.Expect}
	}
	return applied
}

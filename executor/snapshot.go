package executor

import (
	"cmp"

	"github.com/fleetplan/fleetplan/internal/ledger"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/planner"
)

const leftDrained = "fleetplan left it drained"

// recordSnapshot is the part of a snapshot that a record, which may be nil, gives.
func recordSnapshot(record *ledger.Record) planner.Snapshot {
	snapshot := planner.Snapshot{Instances: map[string]planner.InstanceState{}, Indexes: map[string]int{}, HooksDone: map[string]string{}}
	if record == nil {
		return snapshot
	}
	for id, m := range record.Members {
		snapshot.Indexes[id] = m.Index
	}
	for id, hook := range record.Hooks {
		if hook.Done {
			snapshot.HooksDone[id] = hook.Key
		}
	}
	return snapshot
}

// ledgerState is what a ledger alone says of an instance.
func ledgerState(l *ledger.Ledger, restart string) planner.InstanceState {
	state := planner.InstanceState{
		Jobs: map[string]planner.JobState{}, Unfinished: l.Unfinished, Failure: l.Failure,
		Restarted: restart != "" && l.Restart == restart,
	}
	if l.Drained {
		state.Drained = leftDrained
	}
	for name := range l.Jobs {
		j := l.Job(name)
		have := planner.JobState{Unfinished: j.Work != nil, Owed: j.Owed}
		if j.Applied != nil {
			have.Version, have.Digest = j.Applied.Version, j.Applied.Digest
		}
		state.Jobs[name] = have
	}
	return state
}

// snapshot is the ledgers together with what the survey saw.
func (r *run) snapshot() planner.Snapshot {
	snapshot := recordSnapshot(r.record)
	for id, index := range r.indexes {
		snapshot.Indexes[id] = index
	}
	restart := unfinishedRestart(r.record, restartRequest(r.deployment, r.opts))
	for _, m := range r.managed {
		state := ledgerState(m.ledger, restart)
		state.Unreachable = m.unreachable != nil || m.problem != nil
		state.Serving = m.standing() == roster.Working
		for _, s := range m.seats {
			switch {
			case s.inService():
			case r.drainedByUs(m):
				state.Drained = leftDrained
			case r.drainedByOthers(s):
				state.Drained = "someone else drained it from " + s.balancer.name
			case !s.balancer.servers.Complete && !m.ledger.Exists():
				state.Drained = "not yet in " + s.balancer.name
			default:
				state.OutOfPool = cmp.Or(state.OutOfPool, s.describe())
			}
		}
		for _, j := range m.jobs {
			have := state.Jobs[j.Name]
			have.Drift, have.Matches = j.drift, j.matches
			have.Unhealthy, have.WrongVersion = j.health.message(), j.wrongVersion.message()
			have.SecretsChanged = r.secretsChanged(m, j)
			state.Jobs[j.Name] = have
		}
		snapshot.Instances[m.id] = state
	}
	return snapshot
}

func (f *Failure) message() string {
	if f == nil {
		return ""
	}
	return f.Message
}

func (r *run) secretsChanged(m *member, j *job) bool {
	applied := m.ledger.Job(j.Name).Applied
	return applied != nil && applied.Digest == j.Digest && !r.lacksSecrets(j) && applied.Seal != contentOf(m.ledger, j).Seal
}

func contentOf(l *ledger.Ledger, j *job) ledger.Content {
	content := ledger.Content{Digest: j.Digest, Secrets: j.Secrets}
	if len(j.Secrets) > 0 {
		content.Seal = l.Seal(j.Job)
	}
	return content
}

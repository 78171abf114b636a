package planner

import (
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/manifest"
)

// Snapshot is what is known of a fleet. In the zero value every instance is new.
type Snapshot struct {
	// Instances and Indexes are by ID. Indexes also lists members that the manifest no longer has.
	Instances map[string]InstanceState
	Indexes   map[string]int
	// HooksDone maps a hook's ID to the key that it last succeeded for.
	HooksDone map[string]string
}

// InstanceState is one instance's ledger, and what was seen on its host.
type InstanceState struct {
	Jobs map[string]JobState
	// Unreachable instances get no work.
	Unreachable bool
	// Unfinished says that its last update did not finish, and Failure why, if it failed.
	Unfinished bool
	Failure    string
	// Drained says why it must be enabled in its pools, if it must.
	Drained string
	// OutOfPool says why a pool does not use it although it is not drained.
	OutOfPool string
	// Serving says that it was seen in service.
	Serving bool
	// Restarted says that an unfinished run with Options.Restart is done with it.
	Restarted bool
}

// JobState is one job on one instance.
type JobState struct {
	// Version and Digest are what was last applied. Digest is empty if nothing was.
	Version, Digest string
	// Previous is the job as it was then rendered, if that is known.
	Previous *manifest.Job
	// Unfinished says that an update of this job began and did not finish.
	Unfinished     bool
	Owed           []string
	SecretsChanged bool
	// Drift lists the managed files that differ, each with how.
	Drift []string
	// Unhealthy says which check fails. It is a check of the revision that the job
	// runs or, where nothing was applied, of the new one.
	Unhealthy string
	// WrongVersion says how the live version differs from the one to deploy.
	WrongVersion string
	// Matches says of a job with no ledger that the host already runs it as it should.
	Matches bool
}

func (s InstanceState) standing() roster.Standing {
	applied := false
	for _, job := range s.Jobs {
		if job.Digest != "" && job.Unhealthy != "" {
			return roster.Broken
		}
		applied = applied || job.Digest != ""
	}
	switch {
	case s.Serving:
		return roster.Working
	case s.Unreachable || s.Drained != "" || s.OutOfPool != "":
		return roster.Broken
	case applied:
		return roster.Working
	default:
		return roster.Unproven
	}
}

// Package executor rolls a deployment over its fleet, and asserts what runs there.
//
// It reports through events, and never prints.
package executor

import (
	"context"
	"time"

	"github.com/fleetplan/fleetplan/planner"
)

// Options adjust a run. The zero value deploys everything without asking, and deletes nothing.
type Options struct {
	planner.Options

	// State is the state store: a folder or an s3:// URL. If it is empty, ./.fleetplan is used.
	State string
	// DryRun reads the hosts and plans. It takes no lease and changes nothing on them.
	DryRun bool
	// LockWait is how long to wait for another holder's lease.
	LockWait time.Duration
	// Reviewed, if set, is the plan to carry out, in place of planner.Options. If the inputs or the fleet have moved on, the run is refused.
	Reviewed *planner.Saved
	// AllowDelete lets a plan delete instances and jobs. So does a Confirm that agrees, or a Reviewed plan that has the deletion.
	AllowDelete bool
	// StopAfterCanaries starts no other batch. StopAfterBatches, if set, is how many may start.
	StopAfterCanaries bool
	StopAfterBatches  int
	// ConfirmEach puts every batch but the first to Ask.
	ConfirmEach bool

	// SkipUnreachable goes on without hosts that cannot be reached.
	SkipUnreachable bool
	// SkipDrain leaves instances in their pools, and skips jobs' drain steps.
	SkipDrain bool
	// SkipGates names gates that are not asked.
	SkipGates []string
	// TakeOver enables servers that someone else drained.
	TakeOver bool
	// NoPause leaves the manifest's pauses out. PauseTTL, if set, replaces their ttl.
	NoPause  bool
	PauseTTL time.Duration
	// KeepAlive keeps the machines that were made for an errand.
	KeepAlive bool

	// Command is shown to others who find the lease held. It must hold no secret.
	Command string
	// Confirm, if set, is asked before the first change. It is not asked about a plan with no work.
	Confirm func(context.Context, *planner.Plan) (bool, error)
	// Ask, if set, is put any other question. Without it the answer is yes.
	Ask func(ctx context.Context, question string) (bool, error)
	// Events, if set, gets each event in order, from one goroutine at a time.
	Events func(Event)
	// Stop, once closed, starts nothing new and lets instances in flight finish.
	// Ending the context instead leaves at once.
	Stop <-chan struct{}
}

package executor

import (
	"context"
	"slices"

	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/manifest"
)

// Delete drains and stops every selected instance, clears its ledger, and deletes
// a machine that a provider made for it. Result.Left says what stays.
// It needs no Options.AllowDelete, and asks only if Options.Confirm is set.
func Delete(ctx context.Context, d *manifest.Deployment, opts Options) (*Result, error) {
	if opts.Reviewed != nil {
		return nil, errNoReview
	}
	return start(ctx, d, opts, func(r *run, t *loop.Task) {
		r.kind, r.deleting, r.outdated = "delete", true, true
		r.deploy(t)
	})
}

// leftBehind says what deleting did not remove.
func (r *run) leftBehind() (left []string) {
	var hosts, autoscaled, unreached []string
	for _, m := range r.reported() {
		switch {
		case m.status != StatusDeleted:
		case m.holding == nil && m.unreachable != nil:
			unreached = append(unreached, m.name)
		case m.holding == nil:
			hosts = append(hosts, m.name)
		case m.holding.autoscaled():
			autoscaled = append(autoscaled, m.name)
		}
	}
	if len(unreached) > 0 {
		left = append(left, "everything on "+list(unreached)+", which could not be reached; its jobs may still run")
	}
	if len(hosts) > 0 {
		left = append(left, "the files, packages and artifacts that steps installed on "+list(hosts))
		if r.deleting {
			left = append(left, "a few small files in each host's ledger folder, which keep older runs out")
		}
	}
	if len(autoscaled) > 0 {
		left = append(left, "the machines of an autoscaled group, which are its provider's: "+list(autoscaled))
	}
	if slices.Sort(r.orphaned); len(r.orphaned) > 0 {
		left = append(left, count(len(slices.Compact(r.orphaned)), "orphaned disk")+"; `fleetplan disks --orphaned` lists them")
	}
	return left
}

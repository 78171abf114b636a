package executor

import (
	"context"
	"slices"

	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/manifest"
)

// Delete drains and stops every selected instance, clears its ledger, and deletes
// a machine that a provider made for it. Result.Left says what stays. Errors are as for Deploy.
func Delete(ctx context.Context, d *manifest.Deployment, opts Options) (*Result, error) {
	return start(ctx, d, opts, func(r *run, t *loop.Task) {
		r.kind, r.deleting, r.outdated = "delete", true, true
		r.deploy(t)
	})
}

// leftBehind says what deleting did not remove.
func (r *run) leftBehind() (left []string) {
	var hosts, autoscaled []string
	for _, m := range r.reported() {
		if m.status != StatusDeleted {
			continue
		}
		if m.holding == nil {
			hosts = append(hosts, m.name)
		} else if m.holding.autoscaled() {
			autoscaled = append(autoscaled, m.name)
		}
	}
	if len(hosts) > 0 {
		left = append(left, "the files, packages and artifacts that steps installed on "+list(hosts))
		if r.deleting {
			left = append(left, "the lease's fence, and on anchor hosts an empty record, below each ledger root")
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

// Unlock takes the lease from its holder, once Options.Ask agrees, and lets it go.
// A holder that is still alive changes nothing more. Errors are as for Deploy.
func Unlock(ctx context.Context, d *manifest.Deployment, opts Options) (*Result, error) {
	return start(ctx, d, opts, func(r *run, t *loop.Task) {
		if !r.locate(t) {
			return
		}
		rival := r.claimAnchors(t)
		reached := rival != nil || r.settleQuorum()
		r.releaseLease(t)
		switch {
		case !reached:
		case rival == nil:
			r.end(Succeeded, "nobody holds the lease")
		case !r.agreed(t, "The lease is held by "+describeHolder(rival.Holder)+". Take it away?"):
			r.end(Refused, "it was not confirmed")
		default:
			r.evicted = rival.Holder.ID
			r.underLease(t, func() {
				// Reading the hosts gives each the new fence.
				if r.survey(t) {
					r.end(Succeeded, "took the lease from "+describeHolder(rival.Holder))
				}
			})
		}
	})
}

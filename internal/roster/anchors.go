package roster

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/fleetplan/fleetplan/manifest"
)

const anchorCount = 3

// Anchors returns the IDs of the instances whose hosts keep the deployment's
// lease and record: three, or one where there are fewer than three candidates.
//
// Hosts are ranked by a hash of their name, so adding or removing a host
// replaces at most one anchor. Zones get one each before any gets two.
// A provider's machines come after those, lowest index first, since scaling down removes the highest.
func Anchors(d *manifest.Deployment) []string {
	candidates := candidatesOf(d, func(g *manifest.Group) bool {
		return len(g.Jobs) > 0 && (g.Machines == nil || !g.Machines.Autoscaled)
	})
	if len(candidates) == 0 {
		candidates = candidatesOf(d, func(g *manifest.Group) bool { return g.Machines == nil && runsThings(d, g) })
	}

	var firstOfZone, others []string
	zones := map[string]bool{}
	for _, c := range candidates {
		if zones[c.zone] {
			others = append(others, c.id)
		} else {
			firstOfZone = append(firstOfZone, c.id)
		}
		zones[c.zone] = true
	}
	ranked := slices.Concat(firstOfZone, others)
	if len(ranked) < anchorCount {
		return ranked[:min(1, len(ranked))]
	}
	return ranked[:anchorCount]
}

type candidate struct {
	id, zone string
	rank     string
}

func candidatesOf(d *manifest.Deployment, eligible func(*manifest.Group) bool) (candidates []candidate) {
	seen := map[string]bool{}
	for _, group := range d.Groups {
		if !eligible(group) {
			continue
		}
		for i, host := range group.Hosts {
			if id := group.ID(host.Name); group.Machines != nil {
				candidates = append(candidates, candidate{id: id, rank: fmt.Sprintf("machine %09d", i)})
			} else if !seen[host.Name] {
				seen[host.Name] = true
				candidates = append(candidates, candidate{id, host.AZ, fmt.Sprintf("host %x", sha256.Sum256([]byte(d.Name+"/"+host.Name)))})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.rank, b.rank) })
	return candidates
}

// runsThings says that a pool, a gate or a pause runs on the group, so that fleetplan logs in there anyway.
func runsThings(d *manifest.Deployment, on *manifest.Group) bool {
	paused := func(p manifest.Pause) bool { return p.RunOn == on.Name }
	return slices.ContainsFunc(d.Pauses, paused) || slices.ContainsFunc(d.Groups, func(g *manifest.Group) bool {
		return slices.ContainsFunc(g.Pauses, paused) ||
			slices.ContainsFunc(g.Pools, func(p manifest.Pool) bool { return p.RunOn == on.Name }) ||
			slices.ContainsFunc(g.Gates, func(gate manifest.Gate) bool { return gate.Check.RunOn == on.Name })
	})
}

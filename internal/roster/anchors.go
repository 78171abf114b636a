package roster

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/fleetplan/fleetplan/manifest"
)

const anchorCount = 3

// Anchors returns the IDs of the instances whose hosts keep the deployment's
// lease and record: three, or one where fewer than three hosts have jobs.
//
// Hosts are ranked by a hash of their name, so adding or removing a host
// replaces at most one anchor. Zones get one each before any gets two.
func Anchors(d *manifest.Deployment) []string {
	type candidate struct {
		id, zone string
		rank     [sha256.Size]byte
	}
	var candidates []candidate
	seen := map[string]bool{}
	for _, group := range d.Groups {
		for _, host := range group.Hosts {
			if len(group.Jobs) > 0 && !seen[host.Name] {
				seen[host.Name] = true
				candidates = append(candidates, candidate{group.ID(host.Name), host.AZ, sha256.Sum256([]byte(d.Name + "/" + host.Name))})
			}
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return bytes.Compare(a.rank[:], b.rank[:]) })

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

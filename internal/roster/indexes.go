package roster

import (
	"strings"

	"github.com/fleetplan/fleetplan/internal/diag"
	"github.com/fleetplan/fleetplan/manifest"
)

// Indexes gives every instance its index, by ID: the pinned one, else the known
// one, else the lowest free. A known instance that has left the manifest keeps
// its index from others, unless a host pins it.
func Indexes(d *manifest.Deployment, known map[string]int) (map[string]int, error) {
	taken := map[string]map[int]bool{}
	for _, group := range d.Groups {
		taken[group.Name] = map[int]bool{}
	}
	for id, index := range known {
		if group, _, _ := strings.Cut(id, "/"); taken[group] != nil {
			taken[group][index] = true
		}
	}
	indexes := map[string]int{}
	var problems diag.List
	for _, group := range d.Groups {
		holders := map[int]string{}
		var newcomers []string
		for _, host := range group.Hosts {
			id := group.ID(host.Name)
			index, settled := known[id]
			if host.Index != nil {
				index, settled = *host.Index, true
			}
			if !settled {
				newcomers = append(newcomers, id)
				continue
			}
			if holder, held := holders[index]; held {
				problems.Addf(diag.Pos{}, "%s and %s both have index %d, and an instance keeps its index for life; give one of them another with `index:`", holder, id, index)
			}
			holders[index], indexes[id], taken[group.Name][index] = id, index, true
		}
		next := 0
		for _, id := range newcomers {
			for taken[group.Name][next] {
				next++
			}
			indexes[id] = next
			next++
		}
	}
	return indexes, problems.Err()
}

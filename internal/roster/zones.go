package roster

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/fleetplan/fleetplan/manifest"
)

// Zones spreads a group's new machines. Those that exist are not rebalanced.
type Zones struct {
	listed []manifest.CloudItem
	counts map[string]int
}

// NewZones starts with every zone empty.
func NewZones(listed []manifest.CloudItem) *Zones { return &Zones{listed, map[string]int{}} }

// Count notes a machine that is in a zone already.
func (z *Zones) Count(zone string) { z.counts[zone]++ }

// Settle returns the zone if the group may use it, and otherwise takes a place in the emptiest.
func (z *Zones) Settle(zone string) string {
	if len(z.listed) == 0 || slices.ContainsFunc(z.listed, func(az manifest.CloudItem) bool { return az.Name == zone }) {
		return zone
	}
	zone = slices.MinFunc(z.listed, func(a, b manifest.CloudItem) int { return cmp.Compare(z.counts[a.Name], z.counts[b.Name]) }).Name
	z.Count(zone)
	return zone
}

// SameItem compares by meaning, since a provider may hand properties back in another form.
func SameItem(a, b manifest.CloudItem) bool {
	var x, y map[string]any
	_, _ = json.Unmarshal(a.Properties, &x), json.Unmarshal(b.Properties, &y) // What is not a map counts as empty.
	return a.Name == b.Name && (len(x)+len(y) == 0 || reflect.DeepEqual(x, y))
}

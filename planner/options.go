package planner

import "github.com/fleetplan/fleetplan/manifest"

// Options are the overrides that shape a plan.
type Options struct {
	// Canaries and MaxInFlight override every group's, where set.
	Canaries    *manifest.Count
	MaxInFlight []manifest.Count
	// Instances selects by group, host name, ID or glob, and sets the order
	// within a group. Exclude leaves out likewise. A term must match something.
	Instances []string
	Exclude   []string
	// Restart runs every handler of every selected instance.
	Restart bool
}

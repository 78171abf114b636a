// Package roster holds the rules about who takes part in a rollout: indexes,
// renames, selection, zones, anchors and capacity. They are pure, so the planner
// and the executor can share them.
package roster

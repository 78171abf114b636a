package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetplan/fleetplan/internal/natural"
	"github.com/fleetplan/fleetplan/manifest"
)

// Content names what was applied to a job: its version, and the digest of its rendering.
type Content struct {
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest"`
}

func (s Snapshot) runs() map[string]map[string]Content {
	all := map[string]map[string]Content{}
	for id, state := range s.Instances {
		for name, job := range state.Jobs {
			if job.Digest == "" {
				continue
			}
			if all[id] == nil {
				all[id] = map[string]Content{}
			}
			all[id][name] = Content{job.Version, job.Digest}
		}
	}
	return all
}

// InstanceIDs returns the set of instances that the plan may touch: those with work, and its Followers.
func (s *Saved) InstanceIDs() map[string]bool {
	ids := map[string]bool{}
	for work := range s.Work() {
		ids[work.ID] = true
	}
	for _, id := range s.Followers {
		ids[id] = true
	}
	return ids
}

// Stale says, by the ID of an instance or a hook, how a fleet has moved on since the plan was made.
// It is empty if the plan may still run: each job is as the plan found it, or as its own revision left it.
func (s *Saved) Stale(want *manifest.Deployment, have Snapshot) (map[string]string, error) {
	stale, err := s.unreviewed(want, have)
	if err != nil {
		return nil, err
	}
	expected := s.Runs
	if s.Base != nil {
		base, err := want.Open(s.Base)
		if err != nil {
			return nil, err
		}
		atBase, err := Deployed(base, &have)
		if err != nil {
			return nil, err
		}
		expected = atBase.migrated(want).runs()
	}
	have = have.migrated(want)
	found, ids, reviewed := have.runs(), s.InstanceIDs(), s.byID()
	for id, state := range have.Instances {
		if state.Unreachable {
			continue
		}
		jobs := slices.Concat(slices.Collect(maps.Keys(expected[id])), slices.Collect(maps.Keys(found[id])))
		for _, job := range slices.SortedFunc(slices.Values(jobs), natural.Compare) {
			was, is := expected[id][job], found[id][job]
			wiped := is.Digest == "" && (reviewed[id].Machine != "" || reviewed[id].Deletes())
			ownWork := wiped || ids[id] && state.Jobs[job].Revision == s.Revision
			if was != is && !ownWork {
				stale[id] = fmt.Sprintf("%s is %s, and the plan found it %s", job, is.describe(was), was.describe(is))
			}
		}
	}
	return stale, nil
}

func (s *Saved) byID() map[string]Instance {
	all := map[string]Instance{}
	for work := range s.Work() {
		all[work.ID] = work
	}
	return all
}

// unreviewed finds what cannot be undone, and is now due although the plan does not have it.
func (s *Saved) unreviewed(want *manifest.Deployment, have Snapshot) (map[string]string, error) {
	now, err := Compile(want, have, s.Options)
	if err != nil {
		return nil, err
	}
	found, reviewed := map[string]string{}, s.byID()
	for work := range now.Work() {
		before := reviewed[work.ID]
		// A recreation that was cut short has a machine or a disk left to see to.
		machineWork := work.Machine != "" && work.Machine != before.Machine && before.Machine != RecreateMachine &&
			(before.Machine != CreateMachine || work.Machine != ChangeDisk)
		if machineWork || work.Deletes() && !before.Deletes() {
			found[work.ID] = "it has work that the plan does not have: " + strings.Join(work.Reasons, "; ")
		}
	}
	for _, hook := range now.AllHooks() {
		if !slices.ContainsFunc(s.AllHooks(), func(other Hook) bool { return other.ID == hook.ID }) {
			found[hook.ID] = "the hook is due, and the plan does not have it"
		}
	}
	return found, nil
}

func (c Content) describe(other Content) string {
	switch {
	case c.Digest == "":
		return "not deployed"
	case c.Version != other.Version && c.Version != "":
		return "at version " + c.Version
	}
	return "at digest " + c.Digest
}

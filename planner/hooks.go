package planner

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"

	"github.com/fleetplan/fleetplan/manifest"
)

// scope is what a set of hooks stands around: one group, or the whole deployment.
//
// Hooks run once for what their scope is to run. Pacing is left out of that, so
// rerunning a halted rollout with a longer watch does not migrate twice.
type scope struct {
	group   string
	content hash.Hash
	// behind is the first instance that this run leaves off the revision.
	behind string
}

func newScope(group string) *scope { return &scope{group: group, content: sha256.New()} }

func (s *scope) include(id string, jobs []manifest.Job, leftBehind bool) {
	line := id
	for _, job := range jobs {
		line += " " + job.Name + "=" + job.Digest
	}
	s.content.Write([]byte(line + "\n"))
	if leftBehind && s.behind == "" {
		s.behind = id
	}
}

func (c *compiler) dueHooks(s *scope, before, after []manifest.Step) Hooks {
	hooks := Hooks{Before: c.due(s, "before", before), After: c.due(s, "after", after)}
	if s.behind != "" {
		for _, hook := range hooks.After {
			c.warnf("hook %s stays owed until every instance is up to date; this run leaves out %s", hook.ID, s.behind)
		}
		hooks.After = nil
	}
	return hooks
}

func (c *compiler) due(s *scope, when string, steps []manifest.Step) []Hook {
	var due []Hook
	for _, step := range steps {
		id := when + "/" + step.Name
		if s.group != "" {
			id = s.group + ":" + id
		}
		key := digestOf([]any{s.content.Sum(nil), step.Run, step.Unless, step.RunOn})
		if c.have.HooksDone[id] != key {
			due = append(due, Hook{Name: step.Name, ID: id, Key: key})
		}
	}
	return due
}

func digestOf(value any) string {
	sum := sha256.New()
	if err := json.NewEncoder(sum).Encode(value); err != nil {
		panic(err) // Plans and steps hold only strings, numbers and lists.
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

package planner

import (
	"bytes"
	"slices"

	"github.com/fleetplan/fleetplan/manifest"
)

// Step says what will become of one step or handler, as counts of the instances on which its job has work.
type Step struct {
	Job     string `json:"job"`
	Name    string `json:"name"`
	Handler bool   `json:"handler,omitempty"`

	// DecidedOnHost counts those where only the host can tell, as with unless.
	WillRun       int `json:"will_run"`
	WillNotRun    int `json:"will_not_run"`
	DecidedOnHost int `json:"decided_on_host"`
}

// fate is ordered, so that the greatest of a handler's causes is its own.
type fate int

const (
	willNotRun fate = iota
	decidedOnHost
	willRun
)

// forecast has, for each job, an entry for every step and then for every handler.
type forecast struct {
	group *manifest.Group
	steps map[string][]Step
}

func newForecast(group *manifest.Group) *forecast {
	f := &forecast{group, map[string][]Step{}}
	for _, job := range group.Jobs {
		for i, step := range slices.Concat(job.Steps, job.Handlers) {
			f.steps[job.Name] = append(f.steps[job.Name], Step{Job: job.Name, Name: step.Name, Handler: i >= len(job.Steps)})
		}
	}
	return f
}

func (f *forecast) list() (all []Step) {
	for _, job := range f.group.Jobs {
		for _, step := range f.steps[job.Name] {
			if step.WillRun+step.WillNotRun+step.DecidedOnHost > 0 {
				all = append(all, step)
			}
		}
	}
	return all
}

func (f *forecast) add(work Instance, jobs []manifest.Job, state InstanceState) {
	for _, jobWork := range work.Jobs {
		if jobWork.Adopt || jobWork.Delete {
			continue
		}
		have, fresh := state.Jobs[jobWork.Name], work.Machine == CreateMachine || work.Machine == RecreateMachine
		job := &jobs[slices.IndexFunc(jobs, func(job manifest.Job) bool { return job.Name == jobWork.Name })]
		counts, notified, anyNotified := f.steps[job.Name], map[string]fate{}, willNotRun
		tally := func(i int, step manifest.Step, outcome fate) {
			counts[i].count(outcome)
			for _, handler := range step.Notify {
				notified[handler], anyNotified = max(notified[handler], outcome), max(anyNotified, outcome)
			}
		}
		for i, step := range job.Steps {
			if !step.Flush {
				tally(i, step, stepFate(step, have, fresh))
			}
		}
		// A repair runs every handler if no step notifies any.
		repair := willRun - anyNotified
		for i, handler := range job.Handlers {
			called := notified[handler.Name]
			if jobWork.Restart || slices.Contains(have.Owed, handler.Name) {
				called = willRun
			} else if jobWork.Repair {
				called = max(called, repair)
			}
			tally(len(job.Steps)+i, handler, min(called, stepFate(handler, JobState{}, fresh)))
		}
	}
}

func (s *Step) count(outcome fate) {
	switch outcome {
	case willRun:
		s.WillRun++
	case willNotRun:
		s.WillNotRun++
	case decidedOnHost:
		s.DecidedOnHost++
	}
}

func stepFate(step manifest.Step, have JobState, freshMachine bool) fate {
	path := step.Path()
	switch {
	case path == "" && have.Unfinished:
		return decidedOnHost // A turn that resumes skips what it has done.
	case step.Run != nil && step.Unless == nil, step.Reboot, step.Service != nil && (step.Service.State == "restarted" || step.Service.State == "reloaded"):
		return willRun
	case path == "":
		return decidedOnHost
	case freshMachine || have.Drift[path] != "":
		return willRun
	case have.Drift != nil:
		return willNotRun
	case have.Previous == nil || have.Unfinished:
		return decidedOnHost
	}
	at := slices.IndexFunc(have.Previous.Steps, func(before manifest.Step) bool { return before.Path() == path })
	switch {
	case at < 0:
		return decidedOnHost
	case !installsTheSame(have.Previous.Steps[at], step):
		return willRun
	case step.File != nil && step.File.Secret:
		return decidedOnHost
	}
	return willNotRun
}

func installsTheSame(a, b manifest.Step) bool {
	if a.Artifact != nil && b.Artifact != nil {
		return a.Artifact.Dest == b.Artifact.Dest && a.Artifact.Folder == b.Artifact.Folder
	}
	x, y := a.File, b.File
	return x != nil && y != nil && bytes.Equal(x.Content, y.Content) && x.Absent == y.Absent && x.Mode == y.Mode && x.Owner == y.Owner && x.Group == y.Group
}

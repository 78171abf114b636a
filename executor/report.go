package executor

import (
	"fmt"
	"strings"
	"time"

	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/roster"
)

// place is what an event is about. The zero value is the run.
type place struct{ group, instance, job string }

func (p place) in(j *job) place {
	p.job = j.Name
	return p
}

func (r *run) emit(event Event) {
	if r.opts.Events != nil {
		event.Time, event.Message = r.driver.Now(), r.deployment.Mask(event.Message)
		r.opts.Events(event)
	}
}

func (r *run) tell(at place, event Event) {
	event.Group, event.Instance, event.Job = at.group, at.instance, at.job
	r.emit(event)
}

func (r *run) waiting(at place, phase Phase, deadline time.Time, format string, args ...any) {
	r.tell(at, Event{Type: Waiting, Phase: phase, Deadline: deadline, Message: "waiting for " + fmt.Sprintf(format, args...)})
}

// progress returns a way to announce a polled wait, which speaks only when it has news.
func (r *run) progress(at place, deadline time.Time) func(phase Phase, format string, args ...any) {
	last := ""
	return func(phase Phase, format string, args ...any) {
		if message := fmt.Sprintf(format, args...); message != last {
			last = message
			r.waiting(at, phase, deadline, "%s", message)
		}
	}
}

func (r *run) warn(at place, format string, args ...any) {
	r.tell(at, Event{Type: Warning, Message: fmt.Sprintf(format, args...)})
}

func (r *run) warnOnce(at place, format string, args ...any) {
	if key := fmt.Sprint(at, fmt.Sprintf(format, args...)); !r.warned[key] {
		r.warned[key] = true
		r.warn(at, format, args...)
	}
}

// failure describes something that went wrong, with secrets masked. Only fail reports it.
func (r *run) failure(at place, phase Phase, format string, args ...any) *Failure {
	return &Failure{
		Group: at.group, Instance: at.instance, Job: at.job, Phase: phase,
		Message: r.deployment.Mask(fmt.Sprintf(format, args...)),
	}
}

func (f *Failure) withHint(format string, args ...any) *Failure {
	f.Hint = fmt.Sprintf(format, args...)
	return f
}

func (r *run) stepFailure(at place, phase Phase, what string, outcome fleet.Outcome) *Failure {
	f := r.failure(at, phase, "%s: %s", what, outcome.Failure)
	f.Output = r.deployment.Mask(outcome.Output)
	return f
}

func (r *run) fail(f *Failure) {
	r.failures = append(r.failures, *f)
	r.tell(place{f.Group, f.Instance, f.Job}, Event{Type: Failed, Phase: f.Phase, Message: f.Message, Failure: f})
}

// refuse ends a run before any change. It returns false, for its caller to pass on.
func (r *run) refuse(failures ...*Failure) bool {
	for _, f := range failures {
		r.fail(f)
	}
	reason := "the preflight found " + count(len(failures), "problem")
	if first := failures[0]; first.Phase != PhasePreflight {
		reason = first.Message
	}
	r.end(Refused, reason)
	return false
}

func (r *run) end(outcome Outcome, reason string) {
	r.outcome, r.reason = outcome, r.deployment.Mask(reason)
}

func (r *run) failureSummary() string {
	inTurn := 0
	for _, f := range r.failures {
		if f.Phase != PhaseAssert {
			inTurn++
		}
	}
	if inTurn < len(r.failures) {
		return "the final check found " + count(len(r.failures)-inTurn, "problem")
	}
	return count(inTurn, "instance") + " failed, within max_failures"
}

// skipped counts the hosts that --skip-unreachable left out.
func (r *run) skipped() int {
	names := map[string]bool{}
	for _, m := range r.members {
		if m.unreachable != nil && m.choice != roster.Excluded {
			names[m.name] = true
		}
	}
	return len(names)
}

func (r *run) result() *Result {
	result := &Result{
		Deployment: r.deployment.Name, Revision: r.deployment.Revision, Outcome: r.outcome, Reason: r.reason,
		Failures: append([]Failure{}, r.failures...), Instances: []InstanceResult{}, Plan: r.plan,
	}
	for _, m := range r.managed {
		instance := InstanceResult{ID: m.id, Status: r.statusOf(m), Drained: r.drainedByUs(m)}
		for _, j := range m.Group.Jobs {
			if j.LiveVersion == nil && m.unreachable == nil {
				instance.Unverified = append(instance.Unverified, j.Name)
			}
		}
		instance.Read = m.unreachable == nil && m.problem == nil && m.facts.Root != ""
		for _, j := range m.jobs {
			instance.Drift = append(instance.Drift, j.drift...)
			for _, handler := range m.ledger.Job(j.Name).Owed {
				instance.Owed = append(instance.Owed, j.Name+"/"+handler)
			}
			if j.version == nil {
				continue
			}
			if instance.Versions == nil {
				instance.Versions = map[string]string{}
			}
			instance.Versions[j.Name] = *j.version
		}
		result.Instances = append(result.Instances, instance)
	}
	return result
}

func (r *run) statusOf(m *member) Status {
	switch {
	case m.status != "":
		return m.status
	case m.choice == roster.Excluded:
		return StatusExcluded
	case m.unreachable != nil && r.opts.SkipUnreachable:
		return StatusSkipped
	case m.choice == roster.Unselected:
		return StatusUnselected
	case m.hasWork || r.plan == nil:
		return StatusUntouched
	}
	return StatusUnchanged
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// list names a few things, and counts the rest.
func list(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// firstLine shortens text, already masked, for use inside a message.
func firstLine(text string) string {
	const most = 160
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if runes := []rune(line); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return line
}

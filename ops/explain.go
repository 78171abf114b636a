package ops

import (
	"cmp"
	"slices"

	"gopkg.in/yaml.v3"
)

// StepKind is a way in which a value is shaped.
type StepKind string

// The kinds of Step: a value as it is written, a replace or a remove op, and a placeholder filled.
const (
	Written     StepKind = "written"
	Replaced    StepKind = "replace"
	Removed     StepKind = "remove"
	Substituted StepKind = "variable"
)

// Step is one thing that shaped a value. [Document.Explain] lists them.
type Step struct {
	Kind StepKind `json:"kind"`
	// Pos is that of the value, the op or the placeholder.
	Pos
	// Path is an op's path.
	Path string `json:"path,omitempty"`
	// Variable is a placeholder's reference. Source is the flag, or the
	// FILE:LINE, that gave its value, and is empty if nothing did.
	Variable string `json:"variable,omitempty"`
	Source   string `json:"source,omitempty"`

	order int
}

// trail is a node's history, newest first. inner is that of a variable's value.
type trail struct {
	step           *Step
	earlier, inner *trail
}

// Explain lists what shaped a node and all inside it, oldest first.
func (d *Document) Explain(node *yaml.Node) []Step {
	var steps []Step
	seen := map[*trail]bool{}
	var collect func(t *trail, outermost bool)
	collect = func(t *trail, outermost bool) {
		for ; t != nil && !seen[t]; t = t.earlier {
			seen[t] = true
			if outermost || t.step.Kind != Written {
				steps = append(steps, *t.step)
			}
			collect(t.inner, false)
		}
	}
	if node.Line > 0 || d.sources[node] != nil {
		collect(d.trailOf(node), true)
	}
	walk(node, func(inside *yaml.Node) { collect(d.sourceOf(inside).trail, false) })
	slices.SortStableFunc(steps, func(a, b Step) int {
		return cmp.Or(cmp.Compare(phases[a.Kind], phases[b.Kind]), cmp.Compare(a.order, b.order))
	})
	for i := range steps {
		steps[i].order = 0
	}
	return slices.Compact(steps)
}

var phases = map[StepKind]int{Written: 0, Replaced: 1, Removed: 1, Substituted: 2}

func (d *Document) newStep(step Step) *Step {
	d.steps++
	step.order = d.steps
	return &step
}

func (d *Document) trailOf(node *yaml.Node) *trail {
	if t := d.sourceOf(node).trail; t != nil {
		return t
	}
	return &trail{step: &Step{Kind: Written, Pos: d.Position(node)}}
}

// record adds a step to the history of a node that stays where it was written.
func (d *Document) record(node *yaml.Node, step *Step, inner *trail) {
	src := *d.sourceOf(node)
	src.trail = &trail{step: step, earlier: d.trailOf(node), inner: inner}
	d.sources[node] = &src
}

func (s *source) replaced() bool { return s.trail != nil && s.trail.step.Kind == Replaced }

// asWritten is a scalar's text, unless a variable, which may be secret, is in it.
func (d *Document) asWritten(node *yaml.Node) string {
	if t := d.sourceOf(node).trail; t != nil && t.step.Kind == Substituted {
		return "((" + t.step.Variable + "))"
	}
	return node.Value
}

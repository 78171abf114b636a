package ops

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/diag"
)

// Variables gives Substitute its values.
type Variables struct {
	// Lookup returns a variable's value, or nil if it has none.
	Lookup func(name string) (*Document, error)
	// Keep, if set, chooses the placeholders that stay in the tree, in their
	// normal form. Their sub-keys and types are still checked.
	Keep func(Use) bool
}

// Use is one placeholder that Substitute met. Its offsets are in the string as it was written.
type Use struct {
	Placeholder
	// Node held the placeholder. It is still in the tree, and holds the result.
	Node *yaml.Node
	// Pos is where the placeholder is written.
	Pos Pos
	// AfterDollar says that the placeholder follows a $, as shell arithmetic does.
	AfterDollar bool
	// Missing says that the variable has no value, and Kept that Keep chose it. Both may hold.
	Missing, Kept bool
	// Text is the spelling of the scalar that was put in.
	Text string

	// whole says that the placeholder was all of its string.
	whole bool
}

// filling is a string and what is to go in it.
type filling struct {
	uses []Use
	// values[i] is the part of documents[i] that uses[i] names.
	values    []*yaml.Node
	documents []*Document
}

type substitution struct {
	Variables
	doc      *Document
	total    size
	fillings []filling
	// rekeyed are the maps that have a placeholder in a key.
	rekeyed  []*yaml.Node
	problems diag.List
}

// Substitute fills the placeholders of values and keys in place, and returns
// them in the order of the tree. One whose variable is missing stays as it is,
// and is no error. Values are not searched for further placeholders.
func (d *Document) Substitute(variables Variables) ([]Use, error) {
	s := substitution{Variables: variables, doc: d, total: sizeOf(d.Root)}
	if err := s.plan(d.Root, 0, false); err != nil {
		return nil, err
	}
	var uses []Use
	for _, f := range s.fillings {
		uses = append(uses, f.uses...)
	}
	if len(s.problems) > 0 {
		return uses, s.problems.Err()
	}
	filled := map[*yaml.Node]bool{}
	for _, f := range s.fillings {
		if err := s.fill(f); err != nil {
			return nil, err
		}
		filled[f.uses[0].Node] = true
	}
	for _, node := range s.rekeyed {
		s.settleKeys(node, filled)
	}
	return uses, s.problems.Err()
}

// plan looks up and measures everything, so that nothing is copied for a result past the limits.
func (s *substitution) plan(node *yaml.Node, depth int, isKey bool) error {
	rekeyed := false
	for i, child := range node.Content {
		planned, childIsKey := len(s.fillings), node.Kind == yaml.MappingNode && i%2 == 0
		if err := s.plan(child, depth+1, childIsKey); err != nil {
			return err
		}
		rekeyed = rekeyed || childIsKey && len(s.fillings) > planned
	}
	if rekeyed {
		s.rekeyed = append(s.rekeyed, node)
	}
	var f filling
	for _, p := range Placeholders(node.Value) {
		use := Use{
			Placeholder: p, Node: node, Pos: s.doc.Position(node),
			whole: p.End-p.Start == len(node.Value), AfterDollar: strings.HasSuffix(node.Value[:p.Start], "$"),
		}
		from, err := s.Lookup(p.Name)
		if err != nil {
			return err
		}
		use.Missing = from == nil
		use.Kept = s.Keep != nil && s.Keep(use)
		var value *yaml.Node
		if from != nil {
			value = s.valueFor(use, from, isKey)
		}
		if value != nil && !use.Kept {
			use.Text = value.Value
			s.total.add(sizeOf(value), depth)
			if use.whole {
				s.total.subtract(ownSize(node))
			}
			if err := s.total.check(); err != nil {
				return diag.Errorf(use.Pos, "with %s the result %v", p, err)
			}
		}
		f.uses, f.values, f.documents = append(f.uses, use), append(f.values, value), append(f.documents, from)
	}
	if f.uses != nil {
		s.fillings = append(s.fillings, f)
	}
	return nil
}

func (s *substitution) valueFor(use Use, from *Document, isKey bool) *yaml.Node {
	value, err := SubKey(from.Root, use.Reference)
	switch {
	case err != nil:
		s.problems.Addf(use.Pos, "%s: %v", use.Placeholder, err)
	case !use.whole && (value.Kind != yaml.ScalarNode || value.Tag == tagNull):
		s.problems.Addf(use.Pos, "%s is %s (from %s), which cannot stand inside a longer string", use.Placeholder, Describe(value), from.Position(value))
	case isKey && value.Kind != yaml.ScalarNode:
		s.problems.Addf(use.Pos, "%s is %s (from %s), which cannot be a key", use.Placeholder, Describe(value), from.Position(value))
	}
	return value
}

func (s *substitution) fill(f filling) error {
	first := f.uses[0]
	if first.whole && !first.Missing && !first.Kept {
		step, earlier := s.stepFor(f, 0), s.doc.trailOf(first.Node)
		s.doc.graft(first.Node, f.documents[0], f.values[0], func(src *source) *source {
			return &source{
				file: src.file, flag: src.flag, variable: first.Reference, placeholder: first.Pos,
				trail: &trail{step: step, earlier: earlier, inner: src.trail},
			}
		})
		return nil
	}
	var text strings.Builder
	written, done := first.Node.Value, 0
	for i, use := range f.uses {
		text.WriteString(written[done:use.Start])
		done = use.End
		var inner *trail
		switch {
		case use.Kept:
			text.WriteString(use.String())
		case use.Missing:
			text.WriteString(written[use.Start:use.End])
		default:
			value, err := s.withLaterNames(f.uses, i)
			if err != nil {
				return err
			}
			text.WriteString(value)
			inner = f.documents[i].sourceOf(f.values[i]).trail
		}
		s.doc.record(use.Node, s.stepFor(f, i), inner)
	}
	first.Node.Value = text.String() + written[done:]
	return nil
}

// withLaterNames is the text for uses[i]. BOSH replaces a string's names one
// after another, so a later one is also filled where an earlier value brings it.
func (s *substitution) withLaterNames(uses []Use, i int) (string, error) {
	text := uses[i].Text
	if !strings.Contains(text, "((") {
		return text, nil
	}
	i = slices.IndexFunc(uses, func(use Use) bool { return use.Reference == uses[i].Reference })
	done := map[string]bool{}
	for j, use := range uses {
		if j > i && !done[use.Reference] && !use.Missing && !use.Kept {
			s.total.text += len(text) + strings.Count(text, use.String())*len(use.Text)
			if err := s.total.check(); err != nil {
				return "", diag.Errorf(use.Pos, "with %s the result %v", use.Placeholder, err)
			}
			text = strings.ReplaceAll(text, use.String(), use.Text)
		}
		done[use.Reference] = true
	}
	return text, nil
}

func (s *substitution) stepFor(f filling, i int) *Step {
	step := Step{Kind: Substituted, Pos: f.uses[i].Pos, Variable: f.uses[i].Reference}
	if f.values[i] != nil {
		step.Source = f.documents[i].Position(f.values[i]).String()
	}
	return s.doc.newStep(step)
}

// settleKeys lets a filled key overwrite a literal one of the same name.
func (s *substitution) settleKeys(node *yaml.Node, filled map[*yaml.Node]bool) {
	written := node.Content
	node.Content = written[:0]
	places := map[scalarID]int{}
	for i := 0; i < len(written); i += 2 {
		key, value := written[i], written[i+1]
		switch at, taken := places[identity(key)]; {
		case !taken:
			places[identity(key)] = len(node.Content)
			node.Content = append(node.Content, key, value)
		case filled[key] && filled[node.Content[at]]:
			s.problems.Add(s.doc.Errorf(key, "variables give this key and the one at %s the same name", s.doc.Position(node.Content[at])))
		case filled[key]:
			node.Content[at], node.Content[at+1] = key, value
		}
	}
}

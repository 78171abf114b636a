package ops

import (
	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/diag"
)

// Patch is a parsed ops file. It can be applied to any number of documents.
type Patch struct {
	file *Document
	ops  []op
}

type op struct {
	kind StepKind
	pos  Pos
	// text is the path as written.
	text   string
	path   path
	value  *yaml.Node
	absent bool
	// advice is the op's error: text.
	advice string
}

const testOp StepKind = "test"

// ParsePatch reads an ops file, and reports all that is wrong with it.
// name is only used to say where things are.
func ParsePatch(name string, data []byte) (*Patch, error) {
	roots, warnings, err := parseAll(name, data)
	if err != nil {
		return nil, err
	}
	patch := &Patch{file: newDocument(&source{file: name}, nil)}
	patch.file.Warnings = warnings
	var problems diag.List
	for _, root := range roots {
		if root.Kind != yaml.SequenceNode {
			problems.Add(patch.file.Errorf(root, `an ops file is a list of ops, each starting "- type:", but this is %s`, Describe(root)))
			continue
		}
		for _, entry := range root.Content {
			o, err := parseOp(patch.file, entry)
			problems.Add(err)
			patch.ops = append(patch.ops, o)
		}
	}
	if len(problems) > 0 {
		return nil, problems.Err()
	}
	return patch, nil
}

func parseOp(file *Document, entry *yaml.Node) (op, error) {
	o := op{pos: file.Position(entry), value: given(entry, "value")}
	if entry.Kind != yaml.MappingNode {
		return o, file.Errorf(entry, "an op is a map with type and path, not %s", Describe(entry))
	}
	kind, path, absent, advice := given(entry, "type"), given(entry, "path"), given(entry, "absent"), given(entry, "error")
	switch {
	case kind == nil:
		return o, file.Errorf(entry, "the op has no type: replace, remove or test")
	case path == nil:
		return o, file.Errorf(entry, "the op has no path")
	case path.Kind != yaml.ScalarNode:
		return o, file.Errorf(path, "path must be a string, not %s", Describe(path))
	case absent != nil && absent.Tag != tagBool:
		return o, file.Errorf(absent, "absent must be true or false, not %s", Describe(absent))
	case advice != nil && advice.Kind != yaml.ScalarNode:
		return o, file.Errorf(advice, "error must be a string, not %s", Describe(advice))
	}
	o.kind, o.text, o.absent = StepKind(kind.Value), path.Value, absent != nil && Value(absent) == true
	if advice != nil {
		o.advice = advice.Value
	}
	var err error
	if o.path, err = parsePath(o.text); err != nil {
		return o, file.Errorf(path, "path %q: %v", o.text, err)
	}
	switch {
	case o.kind != Replaced && o.kind != Removed && o.kind != testOp:
		return o, file.Errorf(kind, "unknown op type %q: use replace, remove or test%s", kind.Value, diag.DidYouMean(kind.Value, []string{"replace", "remove", "test"}))
	case o.kind == Replaced && o.value == nil:
		return o, file.Errorf(entry, "replace needs a value, and null counts as none; to delete, use remove")
	case o.kind == Removed && o.value != nil:
		return o, file.Errorf(o.value, "remove takes no value")
	case o.kind == testOp && o.value == nil && absent == nil:
		return o, file.Errorf(entry, "test needs a value or absent")
	}
	return o, nil
}

// given is Field, but a null counts as left out. As in BOSH, Null and NULL do not.
func given(entry *yaml.Node, key string) *yaml.Node {
	field := Field(entry, key)
	if field != nil && field.Tag == tagNull && field.Value != "Null" && field.Value != "NULL" {
		return nil
	}
	return field
}

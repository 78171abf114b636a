package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/diag"
	"github.com/fleetplan/fleetplan/ops"
	"github.com/fleetplan/fleetplan/schemas"
)

const schemaURL = "fleetplan:///manifest.json"

// The parts of the schema that describe a whole file.
const (
	manifestSchema = "#"
	jobSchema      = "#/definitions/releaseJob"
)

var compiledSchemas = sync.OnceValue(func() map[string]*jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(schemaURL, strings.NewReader(string(schemas.Manifest()))); err != nil {
		panic(err)
	}
	return map[string]*jsonschema.Schema{
		manifestSchema: compiler.MustCompile(schemaURL + manifestSchema),
		jobSchema:      compiler.MustCompile(schemaURL + jobSchema),
	}
})

// validate reports what the schema finds, and marks those nodes so that they cause no further errors.
func validate(root *node, schema string) {
	var failure *jsonschema.ValidationError
	if err := compiledSchemas()[schema].Validate(root.plain()); !errors.As(err, &failure) {
		root.problems.Add(err)
		return
	}
	for _, f := range leaves(failure, nil) {
		if n := root.find(f.pointer); n.usable() {
			f.report(n)
		}
	}
}

// plain returns the node as JSON would hold it.
func (n *node) plain() any {
	switch n.Kind {
	case yaml.MappingNode:
		entries := make(map[string]any, len(n.children))
		for _, child := range n.children {
			entries[child.key] = child.plain()
		}
		return entries
	case yaml.SequenceNode:
		items := make([]any, len(n.children))
		for i, child := range n.children {
			items[i] = child.plain()
		}
		return items
	default:
		value := ops.Value(n.Node)
		if f, ok := value.(float64); ok && (math.IsInf(f, 0) || math.IsNaN(f)) {
			return n.Value
		}
		return value
	}
}

// fault is one keyword of the schema that one value fails.
type fault struct{ pointer, definition, keyword string }

func leaves(failure *jsonschema.ValidationError, faults []fault) []fault {
	causes := failure.Causes
	if strings.HasSuffix(failure.KeywordLocation, "/anyOf") {
		causes = causes[:1] // The other choice is always a placeholder.
	}
	for _, cause := range causes {
		faults = leaves(cause, faults)
	}
	if len(causes) > 0 {
		return faults
	}
	_, location, _ := strings.Cut(failure.AbsoluteKeywordLocation, "#")
	cut := strings.LastIndex(location, "/")
	return append(faults, fault{pointer: failure.InstanceLocation, definition: location[:cut], keyword: location[cut+1:]})
}

func (n *node) find(pointer string) *node {
	for _, step := range strings.Split(pointer, "/")[1:] {
		if i, err := strconv.Atoi(step); err == nil && n != nil && n.Kind == yaml.SequenceNode {
			if i < 0 || i >= len(n.children) {
				return nil
			}
			n = n.children[i]
		} else {
			n = n.child(unescapePointer(step))
		}
	}
	return n
}

// A % is escaped because the validator's pointers are parts of URLs.
var (
	pointerEscapes   = strings.NewReplacer("~", "~0", "/", "~1", "%", "%25")
	pointerUnescapes = strings.NewReplacer("~1", "/", "~0", "~")
)

func unescapePointer(step string) string {
	if decoded, err := url.PathUnescape(step); err == nil {
		step = decoded
	}
	return pointerUnescapes.Replace(step)
}

// definition is the part of a schema that messages quote.
type definition struct {
	Type       any
	Pattern    string
	Enum       []string
	Minimum    json.Number
	Maximum    json.Number
	Properties map[string]struct {
		// DoNotSuggest marks the keys that only BOSH uses.
		DoNotSuggest bool
	}
}

var (
	schemaTree = sync.OnceValue(func() (tree any) {
		_ = json.Unmarshal(schemas.Manifest(), &tree)
		return tree
	})
	definitions sync.Map
)

func definitionAt(pointer string) *definition {
	known, _ := definitions.Load(pointer)
	if d, ok := known.(*definition); ok {
		return d
	}
	part := schemaTree()
	for _, step := range strings.Split(pointer, "/")[1:] {
		switch parent := part.(type) {
		case map[string]any:
			part = parent[step]
		case []any:
			i, _ := strconv.Atoi(step)
			part = parent[i]
		}
	}
	d := new(definition)
	if text, err := json.Marshal(part); err == nil {
		_ = json.Unmarshal(text, d)
	}
	definitions.Store(pointer, d)
	return d
}

func (f fault) report(n *node) {
	d := definitionAt(f.definition)
	switch {
	case f.keyword == "additionalProperties":
		d.reportUnknownKeys(n)
	case f.keyword == "required":
		// node.need reports it, as it does a key that has no value.
	case n.isNull() && !n.inList && n.Node != n.doc.Root:
		// A key with no value counts as left out.
	case !n.isPublic():
	case f.keyword == "enum" && n.Kind == yaml.ScalarNode:
		n.refuse("%s must be %s, not %s%s", n.label(), alternatives(d.Enum), quoteBriefly(n.Value), diag.DidYouMean(n.Value, d.Enum))
	case f.keyword == "enum":
		n.refuse("%s must be %s, not %s", n.label(), alternatives(d.Enum), ops.Describe(n.Node))
	case f.keyword == "minimum":
		n.refuse("%s must be at least %s, not %s", n.label(), d.Minimum, n.Value)
	case f.keyword == "maximum":
		n.refuse("%s must be at most %s, not %s", n.label(), d.Maximum, n.Value)
	case f.definition == "/definitions/folders":
		n.refuse("folder takes a name only at the top level; here it is a map from a key to that key's folder, as in folder: {run: DIR}")
	case f.keyword == "minItems":
		n.refuse("%s is an empty list", n.label())
	case f.definition == "/definitions/group/properties/instances" && n.Kind == yaml.ScalarNode:
		n.refuse("instances must be a whole number or provider, not %s", quoteBriefly(n.Value))
	case n.Kind == yaml.ScalarNode && !n.isNull():
		n.refuse("%s must be %s, not %s", n.label(), d.types(), quoteBriefly(n.Value))
	default:
		n.refuse("%s must be %s, not %s", n.label(), d.types(), ops.Describe(n.Node))
	}
}

func (d *definition) reportUnknownKeys(n *node) {
	var known []string
	for key, property := range d.Properties {
		if !property.DoNotSuggest {
			known = append(known, key)
		}
	}
	slices.Sort(known)
	for i, child := range n.children {
		if _, ok := d.Properties[child.key]; ok || isExtension(child.key) || child.key == folderKey {
			continue
		}
		n.misspelt = true
		key := n.Content[2*i]
		hint := diag.DidYouMean(child.key, known)
		if hint == "" {
			hint = "; it takes " + strings.Join(known, ", ")
		}
		n.problems.Add(n.doc.Errorf(key, "unknown key %q in %s%s", child.key, n.label(), hint))
	}
}

var typeNames = map[string]string{
	"object": "a map", "array": "a list", "string": "a string", "integer": "a whole number", "number": "a number", "boolean": "true or false",
}

// types names what a value may be, leaving out what is allowed only for placeholders or for the sake of spelling.
func (d *definition) types() string {
	types, ok := d.Type.([]any)
	if !ok {
		types = []any{d.Type}
	}
	isText := d.Pattern == "" && slices.Contains(types, "string")
	var names []string
	for _, each := range types {
		name := typeNames[fmt.Sprint(each)]
		if name != "" && (each != "string" || isText) && (each != "boolean" && each != "number" || !isText) {
			names = append(names, name)
		}
	}
	return alternatives(names)
}

package ops

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

var placeholderSyntax = regexp.MustCompile(`\(\( ?!?([-/.\w\pL]+) ?\)\)`)

// Placeholder is one ((name)) or ((name.sub.key)) in a string.
type Placeholder struct {
	// Name is the variable's. Reference adds the sub-keys, each after a dot.
	Name, Reference string
	// Start and End are byte offsets in the string.
	Start, End int
}

// String is the placeholder's normal form, with no spaces or exclamation mark.
func (p Placeholder) String() string { return "((" + p.Reference + "))" }

// Placeholders finds the placeholders in a string.
func Placeholders(text string) []Placeholder {
	if !strings.Contains(text, "((") {
		return nil
	}
	var found []Placeholder
	for _, at := range placeholderSyntax.FindAllStringSubmatchIndex(text, -1) {
		p := Placeholder{Reference: text[at[2]:at[3]], Start: at[0], End: at[1]}
		p.Name, _, _ = strings.Cut(p.Reference, ".")
		p.Reference = p.Name + strings.ReplaceAll(p.Reference[len(p.Name):], "/", ".")
		found = append(found, p)
	}
	return found
}

func isPlaceholder(node *yaml.Node) bool {
	found := Placeholders(node.Value)
	return len(found) == 1 && found[0].End-found[0].Start == len(node.Value)
}

// SubKey returns the part of a variable's value that a reference such as
// "db.ports.0" names. A reference with no dot names all of it.
func SubKey(value *yaml.Node, reference string) (*yaml.Node, error) {
	if !strings.Contains(reference, ".") {
		return value, nil
	}
	keys := strings.Split(reference, ".")
	// As in BOSH, a reference's integers are all indexes, or else all keys.
	node, reached, err := descend(value, keys, true)
	if err != nil {
		if other, further, otherErr := descend(value, keys, false); otherErr == nil || further > reached {
			return other, otherErr
		}
	}
	return node, err
}

func descend(node *yaml.Node, keys []string, indexing bool) (_ *yaml.Node, reached int, _ error) {
	for i := 1; i < len(keys); i++ {
		key, above := keys[i], strings.Join(keys[:i], ".")
		index, err := strconv.Atoi(key)
		numeric := err == nil
		switch {
		case numeric && indexing && node.Kind == yaml.SequenceNode:
			if index < 0 {
				index += len(node.Content)
			}
			if index < 0 || index >= len(node.Content) {
				return nil, i, fmt.Errorf("%s has no item %s: its length is %d", above, key, len(node.Content))
			}
			node = node.Content[index]
		case node.Kind != yaml.MappingNode:
			return nil, i, fmt.Errorf("%s is %s, so it has no key %q", above, Describe(node), key)
		case numeric && indexing:
			return nil, i - 1, fmt.Errorf("%s is a map, and one placeholder cannot use numbers both as indexes and as keys", above)
		default:
			next := Field(node, key)
			if next == nil && numeric {
				next = Field(node, strconv.Itoa(index))
			}
			if next == nil {
				return nil, i, fmt.Errorf("%s has no key %q: %s", above, key, existing(key, keysOf(node)))
			}
			node = next
		}
	}
	return node, len(keys), nil
}

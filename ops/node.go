package ops

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/diag"
)

const (
	tagString = "!!str"
	tagInt    = "!!int"
	tagFloat  = "!!float"
	tagBool   = "!!bool"
	tagNull   = "!!null"
	tagMap    = "!!map"
	tagList   = "!!seq"
)

// Field returns the value under a string key, or nil if node is nil, is not a map or has no such key.
func Field(node *yaml.Node, key string) *yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	if i := valueIndex(node, key); i >= 0 {
		return node.Content[i]
	}
	return nil
}

// Describe names a node's type for a message, as in "a list". It never shows the value.
func Describe(node *yaml.Node) string {
	switch node.Tag {
	case tagMap:
		return "a map"
	case tagList:
		return "a list"
	case tagInt:
		return "an integer"
	case tagFloat:
		return "a float"
	case tagBool:
		return "a boolean"
	case tagNull:
		return "null"
	}
	return "a string"
}

// valueIndex is the place in a map's Content of the value under a string key, or -1.
func valueIndex(node *yaml.Node, key string) int {
	for i := 0; i < len(node.Content); i += 2 {
		if name := node.Content[i]; name.Value == key && name.Tag == tagString {
			return i + 1
		}
	}
	return -1
}

// spelled is Field for a key of any type.
func spelled(node *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

func keysOf(node *yaml.Node) []string {
	keys := make([]string, 0, len(node.Content)/2)
	for i := 0; i < len(node.Content); i += 2 {
		keys = append(keys, node.Content[i].Value)
	}
	return keys
}

// existing ends a message about a name that missed with the names that are there.
func existing(missed string, names []string) string {
	const most = 20
	if len(names) == 0 {
		return "there are none"
	}
	var shown []string
	for _, name := range names[:min(most, len(names))] {
		shown = append(shown, strconv.Quote(name))
	}
	text := "found " + strings.Join(shown, ", ")
	if len(names) > most {
		text += fmt.Sprintf(" and %d more", len(names)-most)
	}
	if slices.Contains(names, missed) {
		return text + fmt.Sprintf("; %s is not a string there, so quote it", missed)
	}
	return text + diag.DidYouMean(missed, names)
}

func newString(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: tagString, Value: text, Line: line}
}

func newNull(line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: tagNull, Line: line}
}

func newMap(line int, content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Tag: tagMap, Line: line, Content: content}
}

func newList(line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Tag: tagList, Line: line}
}

// copyInto makes target a deep copy of node, and tells visit of each pair.
func copyInto(target, node *yaml.Node, visit func(copied, original *yaml.Node)) {
	*target = *node
	visit(target, node)
	target.Content = nil
	if len(node.Content) == 0 {
		return
	}
	children := make([]yaml.Node, len(node.Content))
	target.Content = make([]*yaml.Node, len(children))
	for i, child := range node.Content {
		target.Content[i] = &children[i]
		copyInto(&children[i], child, visit)
	}
}

func walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		walk(child, visit)
	}
}

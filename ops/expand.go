package ops

import (
	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/diag"
)

// expander turns the parser's nodes into a Document's: it measures all of a
// file first, and only then copies aliases.
type expander struct {
	file     string
	total    size
	anchored map[*yaml.Node]size

	problems, warnings diag.List
}

func (e *expander) pos(node *yaml.Node) Pos { return Pos{File: e.file, Line: node.Line} }

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" && key.Value == "<<" }

// measure returns the size that a node will have, and fails as soon as the file passes a limit.
func (e *expander) measure(node *yaml.Node, depth int) (size, error) {
	own := ownSize(node)
	if node.Kind == yaml.AliasNode {
		var closed bool
		if own, closed = e.anchored[node.Alias]; !closed {
			return own, diag.Errorf(e.pos(node), "this alias stands inside its own anchor")
		}
	}
	e.total.add(own, depth)
	if err := e.total.check(); err != nil {
		return own, diag.Errorf(e.pos(node), "%v", err)
	}
	for i, child := range node.Content {
		below := 1
		if node.Kind == yaml.MappingNode && i%2 == 1 && isMerge(node.Content[i-1]) {
			// Merged keys join this map, so neither their map nor a list of maps is a level.
			below = 0
			if child.Kind == yaml.SequenceNode {
				below = -1
			}
		}
		part, err := e.measure(child, depth+below)
		if err != nil {
			return own, err
		}
		own.add(part, below)
	}
	if node.Anchor != "" {
		e.anchored[node] = own
	}
	return own, nil
}

// expand works in place and in file order, so an anchor is done before its aliases.
func (e *expander) expand(node *yaml.Node) {
	node.Anchor, node.HeadComment, node.LineComment, node.FootComment = "", "", "", ""
	switch node.Kind {
	case yaml.AliasNode:
		copyInto(node, node.Alias, func(_, _ *yaml.Node) {})
	case yaml.SequenceNode:
		node.Tag = tagList
		for _, item := range node.Content {
			e.expand(item)
		}
	case yaml.MappingNode:
		node.Tag = tagMap
		e.expandMap(node)
	default:
		if err := retag(node); err != nil {
			e.problems.Addf(e.pos(node), "%v", err)
		}
	}
}

func (e *expander) expandMap(node *yaml.Node) {
	type merge struct {
		key, value *yaml.Node
		// above is how much of the map is written above the <<.
		above int
	}
	var merges []merge
	written := node.Content
	node.Content = written[:0]
	places := make(map[scalarID]int, len(written)/2)
	for i := 0; i < len(written); i += 2 {
		key, value := written[i], written[i+1]
		merging := isMerge(key)
		e.expand(key)
		e.expand(value)
		if merging {
			merges = append(merges, merge{key, value, len(node.Content)})
			continue
		}
		if key.Kind != yaml.ScalarNode {
			e.problems.Addf(e.pos(key), "%s cannot be a key; if this is text that starts with { or [, quote it", Describe(key))
			continue
		}
		if at, repeated := places[identity(key)]; repeated {
			e.warnings.Addf(e.pos(key), "key %q is also on line %d; the last one wins", key.Value, node.Content[at].Line)
			node.Content[at], node.Content[at+1] = key, value
			continue
		}
		places[identity(key)] = len(node.Content)
		node.Content = append(node.Content, key, value)
	}
	for i := len(merges) - 1; i >= 0; i-- {
		for _, from := range e.mergedMaps(merges[i].key, merges[i].value) {
			for j := 0; j < len(from.Content); j += 2 {
				key, value := from.Content[j], from.Content[j+1]
				switch at, taken := places[identity(key)]; {
				case !taken:
					places[identity(key)] = len(node.Content)
					node.Content = append(node.Content, key, value)
				case at < merges[i].above && !equal(node.Content[at+1], value, sameScalar):
					e.warnings.Addf(e.pos(node.Content[at]), "key %q wins over the << on line %d; in BOSH the << would win", key.Value, merges[i].key.Line)
				}
			}
		}
	}
}

func (e *expander) mergedMaps(key, value *yaml.Node) []*yaml.Node {
	maps := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		maps = value.Content
	}
	for _, each := range maps {
		if each.Kind != yaml.MappingNode {
			e.problems.Addf(e.pos(key), "<< merges a map or a list of maps, not %s", Describe(each))
			return nil
		}
	}
	return maps
}

func sameScalar(a, b *yaml.Node) bool { return identity(a) == identity(b) }

// equal compares trees, whatever the order of their keys.
func equal(a, b *yaml.Node, same func(a, b *yaml.Node) bool) bool {
	if a.Kind != b.Kind || len(a.Content) != len(b.Content) {
		return false
	}
	switch a.Kind {
	case yaml.SequenceNode:
		for i := range a.Content {
			if !equal(a.Content[i], b.Content[i], same) {
				return false
			}
		}
		return true
	case yaml.MappingNode:
		values := make(map[scalarID]*yaml.Node, len(b.Content)/2)
		for i := 0; i < len(b.Content); i += 2 {
			values[identity(b.Content[i])] = b.Content[i+1]
		}
		for i := 0; i < len(a.Content); i += 2 {
			if other := values[identity(a.Content[i])]; other == nil || !equal(a.Content[i+1], other, same) {
				return false
			}
		}
		return true
	}
	return same(a, b)
}

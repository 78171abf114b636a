package ops

import (
	"fmt"

	"gopkg.in/yaml.v3"
)

const (
	maxDepth = 200
	maxNodes = 5_000_000
	// maxText stops few nodes from repeating one long string without end.
	maxText = 256 << 20
)

// size is what the limits measure. depth counts nested maps and lists.
type size struct{ nodes, text, depth int }

func (s size) check() error {
	switch {
	case s.depth > maxDepth:
		return fmt.Errorf("nests deeper than the limit of %d levels", maxDepth)
	case s.nodes > maxNodes:
		return fmt.Errorf("expands past the limit of %d million nodes", maxNodes/1_000_000)
	case s.text > maxText:
		return fmt.Errorf("expands past the limit of %d MiB of text", maxText>>20)
	}
	return nil
}

// add counts a part that stands inside the given number of maps and lists.
func (s *size) add(part size, depth int) {
	s.nodes += part.nodes
	s.text += part.text
	s.depth = max(s.depth, depth+part.depth)
}

func (s *size) subtract(part size) {
	s.nodes -= part.nodes
	s.text -= part.text
}

func ownSize(node *yaml.Node) size {
	if node.Kind == yaml.ScalarNode {
		return size{nodes: 1, text: len(node.Value)}
	}
	return size{nodes: 1, depth: 1}
}

// sizeOf measures a tree that has no aliases.
func sizeOf(node *yaml.Node) size {
	total := ownSize(node)
	for _, child := range node.Content {
		total.add(sizeOf(child), 1)
	}
	return total
}

package manifest

import (
	"slices"

	"gopkg.in/yaml.v3"
)

// The functions here make nodes that are written in no file. Only children
// says what such a node holds, and it is blamed where the node that made it is.

func (n *node) newNode(key string, made yaml.Node) *node {
	made.Line = n.Line
	return &node{Node: &made, document: n.document, key: key, folder: n.folder}
}

func (n *node) newMap(key string) *node {
	return n.newNode(key, yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"})
}

func (n *node) newList(key string) *node {
	return n.newNode(key, yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"})
}

func (n *node) newScalar(key, tag, value string) *node {
	return n.newNode(key, yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: value})
}

func (n *node) newText(key, value string) *node { return n.newScalar(key, "!!str", value) }

// copy returns a node that can be changed, though its children cannot.
func (n *node) copy() *node {
	copied := *n
	copied.Node, copied.children, copied.resolved = new(*n.Node), slices.Clone(n.children), nil
	return &copied
}

func (n *node) add(child *node) { n.children = append(n.children, child) }

// put adds a map's value, or replaces the one with the same key.
func (n *node) put(child *node) {
	if at := slices.Index(n.children, n.child(child.key)); at >= 0 {
		n.children[at] = child
	} else {
		n.add(child)
	}
}

// putAt puts a value under a chain of keys, making the maps that are missing.
func (n *node) putAt(keys []string, value *node) {
	last := len(keys) - 1
	for _, key := range keys[:last] {
		if n.child(key) == nil {
			n.add(n.newMap(key))
		}
		n = n.child(key)
	}
	value = value.copy()
	value.key = keys[last]
	n.put(value)
}

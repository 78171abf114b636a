package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"
)

// slot is a place that a path leads to.
type slot struct {
	// node is nil where the place is yet to be made: by an optional segment, an append or an insertion.
	node   *yaml.Node
	parent *yaml.Node
	// index is the place in the parent's Content.
	index int
	// segment is the one that led here: the last, unless an optional one missed.
	segment int
}

// missError is a segment that found nothing in a node of the right kind.
type missError struct {
	last bool
	text string
}

func (e *missError) Error() string { return e.text }

// search follows one path through a document.
type search struct {
	doc   *Document
	path  path
	index *index
	// adding allows -, :before and :after.
	adding bool
	// line is given to the nodes that optional segments make.
	line int
	// starred records that a * met a list.
	starred bool
}

// from returns the slots that the segments from i on lead to, starting at a slot that exists.
func (s *search) from(at slot, i int, found []slot) ([]slot, error) {
	for ; i < len(s.path) && at.node != nil; i++ {
		if s.path[i].isStar() && at.node.Kind == yaml.SequenceNode {
			return s.everyItem(at.node, i, found)
		}
		var err error
		if at, err = s.step(at.node, i); err != nil {
			return nil, err
		}
	}
	return append(found, at), nil
}

func (s *search) everyItem(list *yaml.Node, i int, found []slot) ([]slot, error) {
	s.starred = true
	if len(list.Content) == 0 && !s.path[i].optional {
		return nil, s.miss(i, "the list at %s is empty; write *? to allow that", s.path.above(i))
	}
	for index, item := range list.Content {
		var err error
		if found, err = s.from(slot{item, list, index, i}, i+1, found); err != nil {
			return nil, fmt.Errorf("item %d (%s): %w", index, s.doc.Position(item), err)
		}
	}
	return found, nil
}

func (s *search) step(node *yaml.Node, i int) (slot, error) {
	seg := &s.path[i]
	if err := s.checkKind(node, i); err != nil {
		return slot{}, err
	}
	vacant := slot{parent: node, index: len(node.Content), segment: i}
	switch seg.kind {
	case atEnd:
		if !s.adding {
			return slot{}, errors.New(`segment "-" appends, so only replace can use it; the last item is -1`)
		}
		return vacant, nil
	case byIndex:
		return s.item(node, seg.index, i)
	case byMatch:
		index, err := s.match(node, i)
		if err != nil || index < 0 {
			return vacant, err
		}
		return s.item(node, index, i)
	}
	index, known := s.index.place(node, mapKeys, seg.key)
	if !known {
		index = valueIndex(node, seg.key)
	}
	if index >= 0 {
		return slot{node.Content[index], node, index, i}, nil
	}
	if !seg.optional {
		return slot{}, s.miss(i, "no such key at %s: %s", s.path.above(i), existing(seg.key, keysOf(node)))
	}
	return vacant, nil
}

func (s *search) checkKind(node *yaml.Node, i int) error {
	want, wanted := yaml.SequenceNode, "a list"
	if s.path[i].kind == byKey {
		want, wanted = yaml.MappingNode, "a map"
	}
	if node.Kind == want {
		return nil
	}
	got := Describe(node)
	switch {
	case i == 0 && node.Tag == tagNull:
		return fmt.Errorf("segment %q needs %s, but %s is empty", s.path[i].text, wanted, cmp.Or(s.doc.Position(node).File, "the document"))
	case node.Kind == yaml.MappingNode && s.path[i].kind == byIndex:
		got += fmt.Sprintf(`; for a key that is the string "%s", write %[1]s?`, s.path[i].text)
	case node.Kind == yaml.MappingNode:
		got += ": " + existing(s.path[i].key, keysOf(node))
	case node.Kind == yaml.SequenceNode:
		got += "; choose an item by index, key=value or *"
	case isPlaceholder(node) && s.doc.sourceOf(node).variable == "":
		got = "the placeholder " + node.Value + ", which a path cannot enter"
	}
	return fmt.Errorf("segment %q needs %s, but %s is %s", s.path[i].text, wanted, s.path.above(i), got)
}

// match returns the index of the one item that segment i matches, or nowhere if it may match none and does.
func (s *search) match(list *yaml.Node, i int) (int, error) {
	seg := &s.path[i]
	found, known := s.index.place(list, indexedField{seg.key, true}, seg.value)
	if known && (found != nowhere || seg.optional) {
		return found, nil
	}
	found = nowhere
	for index, item := range list.Content {
		if field := Field(item, seg.key); field == nil || field.Value != seg.value || field.Tag != tagString {
			continue
		}
		if found >= 0 {
			return 0, fmt.Errorf("segment %q matches more than one item, at %s and %s", seg.text, s.doc.Position(list.Content[found]), s.doc.Position(item))
		}
		found = index
	}
	if found >= 0 || seg.optional {
		return found, nil
	}
	var names []string
	for _, item := range list.Content {
		if field := Field(item, seg.key); field != nil && field.Kind == yaml.ScalarNode {
			names = append(names, s.doc.asWritten(field))
		}
	}
	return 0, s.miss(i, "no item at %s has that %s: %s", s.path.above(i), seg.key, existing(seg.value, slices.Compact(names)))
}

// item applies segment i's modifiers to an index.
func (s *search) item(list *yaml.Node, index, i int) (slot, error) {
	seg := &s.path[i]
	if seg.insert != "" && (seg.misplaced || !s.adding || i < len(s.path)-1) {
		return slot{}, fmt.Errorf("segment %q: before and after can only end the path of a replace", seg.text)
	}
	if index += seg.shift; index < 0 {
		index += len(list.Content)
	}
	if index < 0 || index >= len(list.Content) {
		return slot{}, s.miss(i, "out of range: the list at %s has length %d", s.path.above(i), len(list.Content))
	}
	switch seg.insert {
	case "before":
		return slot{nil, list, index, i}, nil
	case "after":
		return slot{nil, list, index + 1, i}, nil
	}
	return slot{list.Content[index], list, index, i}, nil
}

func (s *search) miss(i int, format string, args ...any) error {
	return &missError{last: i == len(s.path)-1, text: fmt.Sprintf("segment %q: ", s.path[i].text) + fmt.Sprintf(format, args...)}
}

// standIn is what optional segment i stands for when it misses.
func (s *search) standIn(i int) *yaml.Node {
	switch seg := s.path[i]; {
	case seg.kind == byMatch:
		return newMap(s.line, newString(seg.key, s.line), newString(seg.value, s.line))
	case i == len(s.path)-1:
		return newNull(s.line)
	case s.path[i+1].kind == byKey:
		return newMap(s.line)
	}
	return newList(s.line)
}

// leadsNowhere reports whether a slot is missing and the rest of the path asks for every item of something in it.
func (s *search) leadsNowhere(at slot) bool {
	last := len(s.path) - 1
	return at.node == nil && at.segment < last && slices.ContainsFunc(s.path[at.segment+1:last], segment.isStar)
}

// read returns the nodes that the path names, with stand-ins for optional ones that are missing.
func (s *search) read() ([]*yaml.Node, error) {
	slots, err := s.from(slot{node: s.doc.Root}, 0, nil)
	if err != nil {
		return nil, err
	}
	var nodes []*yaml.Node
	for _, at := range slots {
		if s.leadsNowhere(at) {
			s.starred = true
			continue
		}
		for at.node == nil {
			inner, err := s.from(slot{node: s.standIn(at.segment)}, at.segment+1, nil)
			if err != nil {
				return nil, err
			}
			at = inner[0]
		}
		nodes = append(nodes, at.node)
	}
	return nodes, nil
}

// Find returns a copy of the value at an op's path, such as /instance_groups/name=api/hosts.
// A path with * gives a list of all that it names.
func (d *Document) Find(path string) (*Document, error) {
	p, err := parsePath(path)
	if err != nil {
		return nil, err
	}
	s := search{doc: d, path: p}
	nodes, err := s.read()
	if err != nil {
		return nil, err
	}
	if !s.starred {
		return d.Copy(nodes[0]), nil
	}
	list := newList(0)
	list.Content = nodes
	return d.Copy(list), nil
}

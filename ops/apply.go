package ops

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/diag"
)

// Apply applies the ops of each patch in order, and adds the patches' warnings
// to the document's. It stops at the first op that fails, which may be half done.
func (d *Document) Apply(patches ...*Patch) error {
	total, known := sizeOf(d.Root), &index{tables: map[indexedField]map[*yaml.Node]*table{}}
	for _, patch := range patches {
		d.Warnings = append(d.Warnings, patch.file.Warnings...)
		for i := range patch.ops {
			o := &patch.ops[i]
			e := edit{search: search{doc: d, path: o.path, index: known}, op: o, file: patch.file, total: &total}
			if err := e.run(); err != nil {
				problem := diag.Errorf(o.pos, "%s %s: %v", o.kind, o.text, err)
				if o.advice != "" {
					problem.Message = o.advice + ": " + problem.Message
				}
				return problem
			}
		}
	}
	return nil
}

// edit is one op at work on one document.
type edit struct {
	search
	op    *op
	file  *Document
	total *size
	// source is that of the nodes that the op brings.
	source *source
}

func (e *edit) run() error {
	if e.op.kind == testOp {
		return e.test()
	}
	e.adding = e.op.kind == Replaced
	slots, err := e.from(slot{node: e.doc.Root}, 0, nil)
	if err != nil {
		return err
	}
	step := e.doc.newStep(Step{Kind: e.op.kind, Pos: e.op.pos, Path: e.op.text})
	if !e.adding {
		return e.remove(slots, step)
	}
	e.line, e.source = e.op.pos.Line, &source{file: e.op.pos.File, trail: &trail{step: step}}
	return e.replace(slices.DeleteFunc(slots, e.leadsNowhere))
}

func (e *edit) replace(slots []slot) error {
	value := sizeOf(e.op.value)
	for _, at := range slots {
		e.total.add(value, len(e.path))
		if at.node != nil {
			e.total.subtract(sizeOf(at.node))
			continue
		}
		for _, seg := range e.path[at.segment:] {
			e.total.add(seg.adds(), 0)
		}
	}
	if err := e.total.check(); err != nil {
		return fmt.Errorf("the result %w", err)
	}
	for _, at := range slots {
		if err := e.put(at); err != nil {
			return err
		}
	}
	return nil
}

// adds is the most that a missing segment adds to a document, besides the op's value.
func (s segment) adds() size {
	switch s.kind {
	case byKey:
		return size{nodes: 2, text: len(s.key)}
	case byMatch:
		return size{nodes: 3, text: len(s.key) + len(s.value)}
	}
	return size{}
}

// put writes the op's value to a slot, making whatever is missing on the way.
func (e *edit) put(at slot) error {
	for at.node == nil && at.segment < len(e.path)-1 {
		made := e.standIn(at.segment)
		walk(made, func(node *yaml.Node) { e.doc.sources[node] = e.source })
		e.attach(at, made)
		inner, err := e.from(slot{node: made}, at.segment+1, nil)
		if err != nil {
			return err
		}
		at = inner[0]
	}
	brought := func(*source) *source { return e.source }
	if at.node == nil {
		node := new(yaml.Node)
		e.doc.graft(node, e.file, e.op.value, brought)
		e.attach(at, node)
		return nil
	}
	e.changing(at)
	earlier := e.doc.trailOf(at.node)
	e.doc.forget(at.node)
	e.doc.graft(at.node, e.file, e.op.value, brought)
	e.doc.sources[at.node] = &source{file: e.source.file, trail: &trail{step: e.source.trail.step, earlier: earlier}}
	return nil
}

// changing tells the index that a slot is about to be filled, overwritten or removed.
func (e *edit) changing(at slot) {
	if at.node != nil && len(at.node.Content) > 0 {
		e.index.drop(at.node)
	}
	if at.parent == nil {
		return
	}
	inMap := at.parent.Kind == yaml.MappingNode
	if inMap {
		e.index.dropField(e.path[at.segment].key)
	}
	if !e.adding || !inMap && at.index < len(at.parent.Content) {
		e.index.drop(at.parent)
	}
}

func (e *edit) attach(at slot, node *yaml.Node) {
	e.changing(at)
	if at.parent.Kind == yaml.SequenceNode {
		at.parent.Content = slices.Insert(at.parent.Content, at.index, node)
		return
	}
	key := newString(e.path[at.segment].key, e.line)
	e.doc.sources[key] = e.source
	at.parent.Content = append(at.parent.Content, key, node)
}

func (e *edit) remove(slots []slot, step *Step) error {
	if len(e.path) == 0 {
		return errors.New("the whole document cannot be removed")
	}
	// Backwards, so that the slots still to do keep their indexes.
	for _, at := range slices.Backward(slots) {
		if at.node == nil {
			continue
		}
		e.changing(at)
		first := at.index
		if at.parent.Kind == yaml.MappingNode {
			first--
		}
		for _, gone := range at.parent.Content[first : at.index+1] {
			e.total.subtract(sizeOf(gone))
			e.doc.forget(gone)
		}
		at.parent.Content = slices.Delete(at.parent.Content, first, at.index+1)
		e.doc.record(at.parent, step, nil)
	}
	return nil
}

// forget lets go of a tree that is leaving the document.
func (d *Document) forget(node *yaml.Node) {
	walk(node, func(gone *yaml.Node) { delete(d.sources, gone) })
}

func (e *edit) test() error {
	if e.op.absent {
		return e.testAbsent(slot{node: e.doc.Root}, 0)
	}
	nodes, err := e.read()
	if err != nil {
		return err
	}
	want := e.op.value
	if want == nil {
		want = newNull(0)
	}
	for _, node := range nodes {
		if !equal(node, want, e.sameAsTested) {
			return fmt.Errorf("expected %s, but found %s at %s", e.file.show(want), e.doc.show(node), e.doc.Position(node))
		}
	}
	return nil
}

// testAbsent checks the segments from i on. Under a *, each item must lack what is named.
func (e *edit) testAbsent(at slot, i int) error {
	if i == len(e.path) {
		return fmt.Errorf("expected nothing, but found %s at %s", Describe(at.node), e.doc.Position(at.node))
	}
	if e.path[i].isStar() && at.node.Kind == yaml.SequenceNode {
		for _, item := range at.node.Content {
			if err := e.testAbsent(slot{node: item}, i+1); err != nil {
				return err
			}
		}
		return nil
	}
	next, err := e.step(at.node, i)
	var miss *missError
	switch {
	case errors.As(err, &miss) && miss.last:
		return nil
	case err != nil:
		return err
	case next.node == nil:
		return fmt.Errorf("segment %q is optional, so it is never absent; leave out the ?", e.path[i].text)
	}
	return e.testAbsent(next, i+1)
}

// sameAsTested also lets a whole float that a replace brought pass as an
// integer, since BOSH prints and rereads each such value.
func (e *edit) sameAsTested(found, want *yaml.Node) bool {
	if found.Tag == tagFloat && want.Tag == tagInt && e.doc.sourceOf(found).replaced() {
		float, _ := Value(found).(float64)
		return strconv.FormatFloat(float, 'g', -1, 64) == identity(want).text && float < 1e6 && float > -1e6
	}
	return sameScalar(found, want)
}

// show describes a node for a message, with its text if that is short.
func (d *Document) show(node *yaml.Node) string {
	if node.Kind != yaml.ScalarNode || node.Tag == tagNull || len(node.Value) > 60 {
		return Describe(node)
	}
	return fmt.Sprintf("%s, %q", Describe(node), d.asWritten(node))
}

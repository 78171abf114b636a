package ops

import "gopkg.in/yaml.v3"

// index spares a run of ops from scanning the same large map or list again and
// again. It follows appends by itself, and must be told of every other change.
// The nil index knows nothing.
type index struct {
	// tables are by field, then by node. A map's keys are under mapKeys.
	tables map[indexedField]map[*yaml.Node]*table
}

type indexedField struct {
	name   string
	ofList bool
}

var mapKeys = indexedField{}

type table struct {
	scans int
	// places are in the node's Content, of which the first covered are entered.
	places  map[string]int
	covered int
}

const (
	// Building a table costs several scans, so small or changing nodes get none.
	worthIndexing, scansBeforeIndexing = 32, 8

	nowhere, ambiguous = -1, -2
)

// place returns the place of a map's value by key, or of a list's item by the
// text of a field. If known is false the caller must scan.
func (x *index) place(node *yaml.Node, field indexedField, text string) (at int, known bool) {
	if x == nil || len(node.Content) < worthIndexing {
		return 0, false
	}
	if x.tables[field] == nil {
		x.tables[field] = map[*yaml.Node]*table{}
	}
	t := x.tables[field][node]
	if t == nil {
		t = &table{places: map[string]int{}}
		x.tables[field][node] = t
	}
	if t.scans++; t.scans <= scansBeforeIndexing {
		return 0, false
	}
	for ; t.covered < len(node.Content); t.covered++ {
		var name *yaml.Node
		if field.ofList {
			name = Field(node.Content[t.covered], field.name)
		} else if t.covered%2 == 1 {
			name = node.Content[t.covered-1]
		}
		if name != nil && name.Tag == tagString {
			t.enter(name.Value)
		}
	}
	if at, present := t.places[text]; present {
		return at, at != ambiguous
	}
	return nowhere, true
}

func (t *table) enter(text string) {
	if _, taken := t.places[text]; taken {
		t.places[text] = ambiguous
	} else {
		t.places[text] = t.covered
	}
}

// drop forgets a node whose content has moved or been replaced.
func (x *index) drop(node *yaml.Node) {
	for _, tables := range x.tables {
		delete(tables, node)
	}
}

// dropField forgets every list by a field that has changed in some map.
func (x *index) dropField(name string) { delete(x.tables, indexedField{name, true}) }

package ops

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func apply(doc *Document, text string) (*Document, error) {
	patch, err := ParsePatch("team/ops.yml", []byte(text))
	if err != nil {
		return nil, err
	}
	return doc, doc.Apply(patch)
}

func TestStar(t *testing.T) {
	const manifest = "{g: [{name: a, l: [1, 2]}, {name: b}], e: [], m: {'*': 1}}"
	for _, c := range []struct{ op, path, want string }{
		{"replace, path: '/g/*/az?', value: z", "/g/*/az", `["z","z"]`},
		{"replace, path: '/g/*/l?/-', value: 3", "/g/*/l", `[[1,2,3],[3]]`},
		{"replace, path: '/g/*/l?/*/x', value: 3", "", `team/ops.yml:1: replace /g/*/l?/*/x: item 0 (m.yml:1): item 0 (m.yml:1): segment "x" needs a map, but /g/*/l?/* is an integer`},
		{"replace, path: '/g/*/jobs?/*/x', value: 3", "/g/1", `{"name":"b"}`},
		{"replace, path: /g/0/l/*, value: 0", "/g/0/l", `[0,0]`},
		{"replace, path: /m/*, value: 2", "/m", `{"*":2}`},
		{"remove, path: /g/*", "/g", `[]`},
		{"remove, path: '/g/*/l?'", "/g", `[{"name":"a"},{"name":"b"}]`},
		{"remove, path: /g/*/l", "", `team/ops.yml:1: remove /g/*/l: item 1 (m.yml:1): segment "l": no such key at /g/*: found "name"`},
		{"remove, path: /e/*", "", `team/ops.yml:1: remove /e/*: segment "*": the list at /e is empty; write *? to allow that`},
		{"replace, path: '/e/*?/x', value: 1", "/e", `[]`},
		{"test, path: /g/*/az, absent: true", "/e", `[]`},
		{"test, path: /g/*/l, absent: true", "", `team/ops.yml:1: test /g/*/l: expected nothing, but found a list at m.yml:1`},
		{"test, path: /g/*/name, value: a", "", `team/ops.yml:1: test /g/*/name: expected a string, "a", but found a string, "b" at m.yml:1`},
	} {
		doc, err := apply(parse(t, manifest), "- {type: "+c.op+"}")
		if err == nil {
			doc, err = doc.Find(c.path)
		}
		expect(t, outcome(doc, err), c.want)
	}
}

func TestAnEmptyFileIsNamed(t *testing.T) {
	doc, err := apply(parse(t, ""), "- {type: replace, path: /a, value: 1}")
	expect(t, outcome(doc, err), `team/ops.yml:1: replace /a: segment "a" needs a map, but m.yml is empty`)
}

func TestDeparturesFromBOSH(t *testing.T) {
	for text, want := range map[string]string{
		"- {type: remove, path: /g/0}\n---\n---\n- {type: remove, path: /g/0}":    `{"g":[]}`,
		"- {type: replace, path: /g/name=web:next/-, value: 2}":                   `{"g":[{"name":"web"},[1,2]]}`,
		"- {type: replace, path: /g, value: 'null'}":                              `{"g":"null"}`,
		"- {type: replace, path: /g, value: {'<<': {a: 1}}}":                      `{"g":{"<<":{"a":1}}}`,
		"- {type: test, path: /g/name=api, absent: true}":                         `{"g":[{"name":"web"},[1]]}`,
		"\n- {type: remove, path: /g/name=wbe/x, error: apply web.yml first}":     `team/ops.yml:2: apply web.yml first: remove /g/name=wbe/x: segment "name=wbe": no item at /g has that name: found "web"; did you mean "web"?`,
		"- {type: remove}\n- ~\n- {type: replace, path: /g, value: 1, absent: 1}": "team/ops.yml:1: the op has no path\nteam/ops.yml:2: an op is a map with type and path, not null\nteam/ops.yml:3: absent must be true or false, not an integer",
	} {
		expect(t, outcome(apply(parse(t, "g: [{name: web}, [1]]"), text)), want)
	}
}

func TestLimitsHoldAfterOps(t *testing.T) {
	wide := "[" + strings.Repeat("0,", 3000) + "]"
	_, err := apply(parse(t, wide), "- {type: replace, path: /*, value: "+wide+"}")
	expect(t, fmt.Sprint(err), "team/ops.yml:1: replace /*: the result expands past the limit of 5 million nodes")

	_, err = apply(parse(t, nested(4)), "- {type: replace, path: /0/0/0/-, value: "+nested(197)+"}")
	expect(t, fmt.Sprint(err), "team/ops.yml:1: replace /0/0/0/-: the result nests deeper than the limit of 200 levels")
}

// One op at a time never builds an index, so it shows what the index must give.
func TestIndexChangesNoResult(t *testing.T) {
	var manifest strings.Builder
	manifest.WriteString("l:\n")
	for i := range 40 {
		fmt.Fprintf(&manifest, "- {name: n%d}\n", i)
	}
	manifest.WriteString("m:\n")
	for i := range 40 {
		fmt.Fprintf(&manifest, "  n%d: 0\n", i)
	}
	steady := []string{"replace, path: '/l/name=A?/v', value: B", "replace, path: '/m/A?', value: B"}
	upsetting := []string{
		"replace, path: '/l/name=A?/name', value: B", "replace, path: '/l/name=A?', value: {name: B}", "remove, path: '/l/name=A?'",
		"replace, path: '/l/name=A?:before', value: {name: B}", "replace, path: '/l/-', value: {name: B}", "remove, path: '/m/A?'",
		"remove, path: '/l/name=A?/name'", "replace, path: '/l/-1/name?', value: B", "replace, path: '/l/-1', value: {name: B}",
		"replace, path: '/l/-', value: {}", "replace, path: /m, value: *wide",
	}
	wide := "- {type: test, path: /x, absent: true, wide: &wide {n9: 1, n8: 1, n7: 1, a, b, c, d, e, f, g, h, i, j, k, l, m, o}}\n"
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		singly, all := parse(t, manifest.String()), wide
		for range 200 {
			forms := steady
			if random.IntN(15) == 0 {
				forms = upsetting
			}
			name := func() string { return fmt.Sprint("n", random.IntN(60)) }
			text := "- {type: " + strings.NewReplacer("A", name(), "B", name()).Replace(forms[random.IntN(len(forms))]) + "}\n"
			if _, err := apply(singly, wide+text); err == nil {
				all += text
			} else if _, err := apply(parse(t, manifest.String()), all+text); err == nil {
				t.Fatalf("seed %d: only the index lets this pass: %s", seed, text)
			}
		}
		expect(t, outcome(apply(parse(t, manifest.String()), all)), outcome(singly, nil))
	}
}

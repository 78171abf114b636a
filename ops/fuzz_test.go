package ops

import (
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/diag"
)

// placed fails unless each problem in err has a file and a line.
func placed(t *testing.T, err error) {
	t.Helper()
	for _, problem := range diag.Problems(err) {
		if problem.File == "" || problem.Line < 1 {
			t.Fatalf("no place: %v", problem)
		}
	}
}

// survivesPrinting fails unless the document's YAML reads back as the same values.
func survivesPrinting(t *testing.T, doc *Document) {
	t.Helper()
	text := doc.YAML()
	again, err := Parse("printed.yml", text)
	if err != nil || !equal(doc.Root, again.Root, sameScalar) || len(again.Warnings) > 0 {
		t.Fatalf("does not read back (%v):\n%s", err, text)
	}
}

func FuzzDocument(f *testing.F) {
	for _, seed := range []string{
		"a: &a {k: 1.10, l: [y, ~, 0644]}\nb: {k: 2, <<: [*a]}\n", "- |+\n  x\n\n- >\n  a\n  b\n- \" a\\n\\tb\"\n",
		"? !!binary /w==\n: !!float 2\n'<<': 1:30\n", "a:\n\tb: 1", "--- a\n--- b", "\xff\xfea\x00:\x00", "[[], {}, [[a]], .nan]",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := Parse("m.yml", data)
		if placed(t, err); err == nil {
			survivesPrinting(t, doc)
			_, err = doc.JSON()
			placed(t, err)
		}
		_, err = ParsePatch("ops.yml", data)
		placed(t, err)
	})
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"", "/", "/g/name=a:next/l/-", "/g/*/l?/0:before", "/x?/k=v/a~1b~7", "/g/-1:prev:after", "/x?/*/y", "/m/*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		quoted := oneLine(newString(path, 0))
		for _, rest := range []string{"replace, value: [new]", "remove", "test, absent: true", "test, value: 1"} {
			doc := parse(t, "g: [{name: a, l: [1, 2]}, {name: b, l: []}]\nm: {'*': 1, '': ~}\nv: ((x))\n")
			_, _ = doc.Find(path)
			patch, err := ParsePatch("ops.yml", []byte("- type: "+strings.ReplaceAll(rest, ", ", "\n  ")+"\n  path: "+quoted))
			if err == nil {
				err = doc.Apply(patch)
			}
			placed(t, err)
			survivesPrinting(t, doc)
			walk(doc.Root, func(node *yaml.Node) { placed(t, doc.Errorf(node, "here")) })
		}
	})
}

func FuzzPlaceholders(f *testing.F) {
	for _, seed := range []string{"((a))", "x(( !a ))$((n-1))", "((m.l.-1))((m/k))", "((b)) ((a))", "(((a)))", "((größe.0/1))"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		end := 0
		for _, p := range Placeholders(text) {
			again := Placeholders(p.String())
			if p.Start < end || len(again) != 1 || again[0].Reference != p.Reference || again[0].Name != p.Name {
				t.Fatalf("%+v in %q", p, text)
			}
			end = p.End
		}
		doc := newDocument(&source{file: "m.yml"}, newMap(1, newString(text, 1), newString(text, 1), newString("1", 2), newNull(2)))
		if text == "1" {
			return // No parsed document has a key twice.
		}
		uses, err := doc.Substitute(variables(t, "a: '1'\nb: ((a))((b))\nm: {l: [1, {}], '0': x}\n"))
		if placed(t, err); err == nil && len(uses) != 2*len(Placeholders(text)) {
			t.Fatalf("%d uses in %q", len(uses), text)
		}
		survivesPrinting(t, doc)
	})
}

package ops

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func parse(t *testing.T, text string) *Document {
	t.Helper()
	doc, err := Parse("m.yml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// outcome is a document as JSON, or else the error.
func outcome(doc *Document, err error) string {
	var text []byte
	if err == nil {
		text, err = doc.JSON()
	}
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(text))
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Step{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestPastedTextIsNamed(t *testing.T) {
	expect(t, outcome(Parse("m.yml", []byte("```yaml\na: 1\n```\n"))), "m.yml:1: invalid YAML: this line is a Markdown code fence; remove it")
	for _, text := range []string{"a:\u00a01\nb: 2\n", "a: 1\nb:\u00a02\nc: 3\n"} {
		if got := outcome(Parse("m.yml", []byte(text))); !strings.Contains(got, "no-break space") {
			t.Errorf("%q: %s", text, got)
		}
	}
}

func TestParseErrorsGiveTheLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb:\n\tc: 1\n":               "m.yml:3: invalid YAML: this line is indented with a tab; YAML allows only spaces",
		"a: 1\n\tb: 2\n":                   "m.yml:2: invalid YAML: this line is indented with a tab; YAML allows only spaces",
		"a:\n  b: 1\n  c: [2]\n d: 3\n":    "m.yml:4: invalid YAML: did not find expected key",
		"a: 1\nb: 2\nc: \x01\n":            "m.yml:3: invalid YAML: control characters are not allowed",
		"a: 1\npassword: *hunter2\n":       "m.yml:2: invalid YAML: an alias names no earlier anchor of this file; if the value is text that starts with *, quote it",
		"a: 1\n---\nb: 2\n":                "m.yml:3: a second YAML document starts here; only an ops file may have several",
		"a: !!int hunter2\n":               "m.yml:1: the value is tagged !!int but is not an integer",
		"a:\n  <<: ((base))\n":             "m.yml:2: << merges a map or a list of maps, not a string",
		"url: {{ .Instance.Address }}\n":   "m.yml:1: a map cannot be a key; if this is text that starts with { or [, quote it",
		"a: 1\nb: .inf\nc: {1: a, '1': b}": "m.yml:2: JSON cannot hold an infinity or a NaN\nm.yml:3: JSON cannot hold two keys that differ only in type",
	} {
		expect(t, outcome(Parse("m.yml", []byte(text))), want)
	}
}

func TestEncodingsGiveOneDocument(t *testing.T) {
	const text = "a: é\nb: |\n  x\n  y\n"
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, form := range []string{crlf, "\ufeff" + text, little, big, "---\n" + text + "\n\n", text + "---\n# nothing\n"} {
		expect(t, string(parse(t, form).YAML()), text)
	}
}

func TestWrittenKeysBeatMergesAndRepeatsWarn(t *testing.T) {
	doc := parse(t, "base: &b {k: 1, same: 1, j: 1}\nm:\n  k: 2\n  same: 1\n  <<: *b\n  j: 2\n  j: 3\n")
	expect(t, outcome(doc.Find("/m")), `{"j":3,"k":2,"same":1}`)
	expect(t, fmt.Sprint(doc.Warnings), `[m.yml:7: key "j" is also on line 6; the last one wins m.yml:3: key "k" wins over the << on line 5; in BOSH the << would win]`)
	expect(t, outcome(parse(t, "{<<: {a: 1}, <<: {a: 2}, '<<': 3}"), nil), `{"<<":3,"a":2}`)
}

func TestYAMLKeepsSpellingAndQuotesLookalikes(t *testing.T) {
	doc := parse(t, `{a10: [1.10, 0644, yes, ~, !!float 2], a2: ["y", "1.10", '1:30', 2024-02-29, "", "a: b"], B: {e: [], pem: "x\ny\n", z: }}`)
	expect(t, string(doc.YAML()), `B:
  e: []
  pem: |
    x
    y
  z: null
a2:
- "y"
- "1.10"
- "1:30"
- "2024-02-29"
- ""
- "a: b"
a10:
- 1.10
- 0644
- yes
- ~
- !!float 2
`)
	survivesPrinting(t, parse(t, "? "+strings.Repeat("k", 2000)+"\n: [a]\n"))
}

// bomb is a list that has 10 to the given power copies of an item.
func bomb(item string, power int) string {
	text := "a0: &a0 " + item + "\n"
	for i := 1; i <= power; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	return text
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var pastLimits = []struct{ name, text, want string }{
	{"alias bomb", bomb("x", 30), "m.yml:8: expands past the limit of 5 million nodes"},
	{"text bomb", bomb(strings.Repeat("x", 1<<16), 5), "m.yml:5: expands past the limit of 256 MiB of text"},
	{"nesting of 201", nested(201), "m.yml:1: nests deeper than the limit of 200 levels"},
	{"nesting of 5000", nested(5000), "m.yml:1: nests deeper than the limit of 200 levels"},
	{"nesting of 50000", strings.Repeat("- ", 50000), "m.yml:1: nests deeper than the limit of 200 levels"},
	{"nesting by alias", "- &a " + nested(199) + "\n- [*a]", "m.yml:2: nests deeper than the limit of 200 levels"},
}

func TestLimits(t *testing.T) {
	for _, c := range pastLimits {
		expect(t, outcome(Parse("m.yml", []byte(c.text))), c.want)
	}
	parse(t, nested(200))
	merges := "m0: &m0 {k: 1}\n"
	for i := range 300 {
		merges += fmt.Sprintf("m%d: &m%[1]d {<<: [*m%d]}\n", i+1, i)
	}
	expect(t, outcome(parse(t, merges).Find("/m300")), `{"k":1}`)
}

func BenchmarkRefusal(b *testing.B) {
	for _, c := range pastLimits {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse("m.yml", []byte(c.text)); err == nil {
					b.Fatal("accepted")
				}
			}
		})
	}
}

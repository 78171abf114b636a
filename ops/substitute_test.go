package ops

import (
	"fmt"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
)

// variables serves the keys of a vars file, and "flag" as if from -v.
func variables(t *testing.T, text string) Variables {
	t.Helper()
	file, err := Parse("env/vars.yml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return Variables{Lookup: func(name string) (*Document, error) {
		if name == "flag" {
			return New("-v flag", newString("typed", 0)), nil
		}
		if node := Field(file.Root, name); node != nil {
			return file.Copy(node), nil
		}
		return nil, nil
	}}
}

func TestSubstitute(t *testing.T) {
	const values = "{f: 1.10, mode: 0644, b: yes, s: k, t: k, a: ((s)), l: [1], none: ~, m: {l: [{'0': x}], '7': seven}}"
	for text, want := range map[string]string{
		"v((f))-((mode))-(( b ))": `"v1.10-0644-yes"`,
		"((a)) ((s))":             `"k k"`,
		"((s)) ((a))":             `"k ((s))"`,
		"((m.007))":               `"seven"`,
		"((m.l.0.0))":             "m.yml:1: ((m.l.0.0)): m.l.0 is a map, and one placeholder cannot use numbers both as indexes and as keys",
		"{((s)): 1, k: 2}":        `{"k":1}`,
		"{((s)): 1, ((t)): 2}":    "env/vars.yml:1: variables give this key and the one at env/vars.yml:1 the same name (used as ((t)) at m.yml:1)",
		"{((l)): 1}":              "m.yml:1: ((l)) is a list (from env/vars.yml:1), which cannot be a key",
		"x((none))":               "m.yml:1: ((none)) is null (from env/vars.yml:1), which cannot stand inside a longer string",
	} {
		doc := parse(t, text)
		_, err := doc.Substitute(variables(t, values))
		expect(t, outcome(doc, err), want)
	}
}

func TestKeptPlaceholdersAreNormalisedAndUsesReported(t *testing.T) {
	doc := parse(t, "a: (( !pw ))\nb: x (( tls.a/b )) ((v)) $(( n-1 ))\n")
	v := variables(t, "{pw: hunter2, tls: {a: {b: hunter2}}, v: 1.10}")
	v.Keep = func(use Use) bool { return use.Name == "pw" || use.Name == "tls" }
	uses, err := doc.Substitute(v)
	expect(t, outcome(doc, err), `{"a":"((pw))","b":"x ((tls.a.b)) 1.10 $(( n-1 ))"}`)
	var got []string
	for _, use := range uses {
		got = append(got, fmt.Sprint(use.Pos, " ", use.Reference, " ", use.Text, " ", use.whole, use.Kept, use.Missing, use.AfterDollar, use.Node == Field(doc.Root, "b")))
	}
	expect(t, got, []string{
		"m.yml:1 pw  true true false false false",
		"m.yml:2 tls.a.b  false true false false true",
		"m.yml:2 v 1.10 false false false false true",
		"m.yml:2 n-1  false false true true true",
	})
}

func TestLimitsHoldAfterVariables(t *testing.T) {
	for _, c := range []struct{ text, value, want string }{
		{"[" + strings.Repeat("((v)),", 3000) + "]", "[" + strings.Repeat("0,", 3000) + "]", "the limit of 5 million nodes"},
		{"[[((v))]]", nested(199), "the limit of 200 levels"},
		{strings.Repeat("((v))", 300), strings.Repeat("x", 1<<20), "the limit of 256 MiB"},
	} {
		value := parse(t, c.value)
		_, err := parse(t, c.text).Substitute(Variables{Lookup: func(string) (*Document, error) { return value, nil }})
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "m.yml:1: with ((v)) the result") || !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestValuesKeepTheirOrigin(t *testing.T) {
	doc, err := apply(parse(t, "name: shop\njob:\n  size: 1\n  old: x\n  src: ((flag))\n"), `
- type: replace
  path: /job/size
  value:
    2
- {type: remove, path: /job/old}
- type: replace
  path: /job/db?/conf
  value: ((db))
`)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := doc.Substitute(variables(t, "db:\n  host: h\n")); err != nil {
		t.Fatal(err)
	}
	job := Field(doc.Root, "job")
	host := Field(Field(Field(job, "db"), "conf"), "host")
	for node, want := range map[*yaml.Node]string{
		Field(doc.Root, "name"): "m.yml:1: bad, in .",
		Field(job, "size"):      "team/ops.yml:5: bad, in team",
		Field(job, "db"):        "team/ops.yml:7: bad, in team",
		Field(job, "src"):       "m.yml:5: bad (from -v flag), in .",
		host:                    "env/vars.yml:2: bad (used as ((db)) at team/ops.yml:9), in env",
	} {
		expect(t, doc.Errorf(node, "bad").Error()+", in "+doc.Origin(node).Dir(), want)
	}

	base, team := func(line int) Pos { return Pos{File: "m.yml", Line: line} }, func(line int) Pos { return Pos{File: "team/ops.yml", Line: line} }
	size := Step{Kind: Replaced, Pos: team(2), Path: "/job/size"}
	conf := Step{Kind: Replaced, Pos: team(7), Path: "/job/db?/conf"}
	db := Step{Kind: Substituted, Pos: team(9), Variable: "db", Source: "env/vars.yml:2"}
	expect(t, doc.Explain(Field(job, "size")), []Step{{Kind: Written, Pos: base(3)}, size})
	expect(t, doc.Explain(host), []Step{conf, db})
	expect(t, doc.Explain(job), []Step{
		{Kind: Written, Pos: base(3)}, size, {Kind: Removed, Pos: team(6), Path: "/job/old"}, conf,
		{Kind: Substituted, Pos: base(5), Variable: "flag", Source: "-v flag"}, db,
	})
}

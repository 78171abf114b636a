package ops

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/natural"
)

// YAML prints the document in block style, with keys in natural order and each scalar as it was spelt.
func (d *Document) YAML() []byte {
	var p printer
	p.node(d.Root, 0)
	return p.Bytes()
}

// printer stands in for yaml.v3's encoder, which quotes by YAML 1.2's rules
// and takes longer than all the rest of interpolate.
type printer struct{ bytes.Buffer }

// node prints from where the line has got to, and ends the line. Further lines are indented.
func (p *printer) node(node *yaml.Node, indent int) {
	switch {
	case node.Kind == yaml.SequenceNode && len(node.Content) > 0:
		for i, item := range node.Content {
			if i > 0 {
				p.indent(indent)
			}
			p.WriteString("- ")
			p.node(item, indent+2)
		}
	case len(node.Content) > 0:
		pairs := slices.AppendSeq(make([][]*yaml.Node, 0, len(node.Content)/2), slices.Chunk(node.Content, 2))
		slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return natural.Compare(a[0].Value, b[0].Value) })
		for i, pair := range pairs {
			if i > 0 {
				p.indent(indent)
			}
			p.entry(pair[0], pair[1], indent)
		}
	case node.Tag == tagString && fitsLiteral(node.Value):
		p.literal(node.Value, max(indent, 2))
	default:
		p.WriteString(oneLine(node))
		p.WriteByte('\n')
	}
}

func (p *printer) entry(key, value *yaml.Node, indent int) {
	const longestImplicitKey = 1000
	if name := oneLine(key); len(name) > longestImplicitKey {
		p.WriteString("? " + name + "\n")
		p.indent(indent)
	} else {
		p.WriteString(name)
	}
	if len(value.Content) == 0 {
		p.WriteString(": ")
		p.node(value, indent+2)
		return
	}
	if value.Kind == yaml.MappingNode {
		indent += 2
	}
	p.WriteString(":\n")
	p.indent(indent)
	p.node(value, indent)
}

func (p *printer) literal(text string, indent int) {
	if strings.HasSuffix(text, "\n") {
		p.WriteString("|\n")
	} else {
		p.WriteString("|-\n")
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		if line != "" {
			p.indent(indent)
		}
		p.WriteString(line)
		p.WriteByte('\n')
	}
}

func (p *printer) indent(width int) {
	for range width {
		p.WriteByte(' ')
	}
}

// oneLine spells a scalar, or an empty map or list.
func oneLine(node *yaml.Node) string {
	text := node.Value
	plainTag, _ := resolve(text)
	switch {
	case node.Kind == yaml.MappingNode:
		return "{}"
	case node.Kind == yaml.SequenceNode:
		return "[]"
	case node.Tag == tagNull && text == "":
		return "null"
	case node.Tag != tagString && plainTag != node.Tag:
		return node.Tag + " " + text
	case node.Tag != tagString, plainTag == tagString && fitsPlain(text):
		return text
	case !utf8.ValidString(text):
		return "!!binary " + base64.StdEncoding.EncodeToString([]byte(text))
	}
	// Each of Go's escapes means the same in YAML.
	return strconv.Quote(text)
}

// Other parsers read these as numbers in base 60, or as dates.
var numberLike = regexp.MustCompile(`^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$|^\d{4}-\d\d?-\d\d?([Tt ]|$)`)

// fitsPlain reports whether text, which is not empty, reads back the same with no quotes.
func fitsPlain(text string) bool {
	switch {
	case strings.ContainsAny(text[:1], "-?:,[]{}#&*!|>'\"%@` "), strings.ContainsAny(text[len(text)-1:], ": "):
		return false
	case strings.Contains(text, ": "), strings.Contains(text, " #"), strings.HasPrefix(text, "..."), text == "<<", text == "=":
		return false
	case text[0] >= '+' && text[0] <= '9' && numberLike.MatchString(text):
		return false
	}
	return printable(text, "")
}

// fitsLiteral reports text of several lines that a | block holds with no further indicators.
func fitsLiteral(text string) bool {
	return strings.Contains(text, "\n") && !strings.ContainsAny(text[:1], " \t\n") && !strings.HasSuffix(text, "\n\n") && printable(text, "\n\t")
}

func printable(text, also string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r == utf8.RuneError || !strconv.IsPrint(r) && !strings.ContainsRune(also, r)
	})
}

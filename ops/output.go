package ops

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/diag"
	"github.com/fleetplan/fleetplan/internal/natural"
)

// YAML prints the document in block style, with keys in natural order and each scalar as it was spelt.
func (d *Document) YAML() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(printable(d.Root)); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// JSON prints the document's [Value] on one line, with keys sorted.
// It fails rather than alter what JSON cannot hold.
func (d *Document) JSON() ([]byte, error) {
	var problems diag.List
	walk(d.Root, func(node *yaml.Node) {
		if why := notJSON(node); why != "" {
			problems.Add(d.Errorf(node, "JSON cannot hold %s", why))
		}
	})
	if len(problems) > 0 {
		return nil, problems.Err()
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(Value(d.Root))
	return out.Bytes(), err
}

func notJSON(node *yaml.Node) string {
	switch node.Tag {
	case tagString:
		if !utf8.ValidString(node.Value) {
			return "text that is not UTF-8"
		}
	case tagFloat:
		if float, _ := Value(node).(float64); math.IsInf(float, 0) || math.IsNaN(float) {
			return "an infinity or a NaN"
		}
	case tagMap:
		names := make(map[string]bool, len(node.Content)/2)
		for i := 0; i < len(node.Content); i += 2 {
			names[identity(node.Content[i]).text] = true
		}
		if len(names) < len(node.Content)/2 {
			return "two keys that differ only in type"
		}
	}
	return ""
}

// printable copies a tree into the form in which the encoder prints it faithfully.
func printable(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.ScalarNode {
		return printableScalar(node)
	}
	out := &yaml.Node{Kind: node.Kind, Content: make([]*yaml.Node, 0, len(node.Content))}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			out.Content = append(out.Content, printable(item))
		}
		return out
	}
	pairs := slices.Collect(slices.Chunk(node.Content, 2))
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return natural.Compare(a[0].Value, b[0].Value) })
	for _, pair := range pairs {
		out.Content = append(out.Content, printable(pair[0]), printable(pair[1]))
	}
	return out
}

// Other YAML 1.1 parsers read these as numbers in base 60.
var base60 = regexp.MustCompile(`^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$`)

func printableScalar(node *yaml.Node) *yaml.Node {
	text := node.Value
	out := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	plainTag, _ := resolve(text)
	switch {
	case node.Tag == tagNull && text == "":
		out.Value = "null"
	case node.Tag != tagString:
		if plainTag != node.Tag {
			out.Tag, out.Style = node.Tag, yaml.TaggedStyle
		}
	case !utf8.ValidString(text):
		// The encoder prints an untagged one as !!binary.
	case plainTag != tagString, text == "<<", text[0] <= '9' && base60.MatchString(text), breaksBlockStyle(text):
		out.Style = yaml.DoubleQuotedStyle
	default:
		out.Tag = tagString
	}
	return out
}

// breaksBlockStyle reports text that would not be read back as the encoder prints it unquoted.
func breaksBlockStyle(text string) bool {
	return strings.ContainsAny(text, "\u0085\u2028\u2029") || strings.Contains(text, "\n") && strings.Contains(" \t\n", text[:1])
}

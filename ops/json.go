package ops

import (
	"bytes"
	"encoding/json"
	"math"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/diag"
)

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

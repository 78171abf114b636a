package ops

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

var floatSyntax = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)

// Value returns what a node means to BOSH: nil, a bool, an int64 (a uint64 if
// too large), a float64, a string, a []any or a map[string]any.
func Value(node *yaml.Node) any {
	switch node.Kind {
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = Value(item)
		}
		return list
	case yaml.MappingNode:
		fields := make(map[string]any, len(node.Content)/2)
		for i := 0; i < len(node.Content); i += 2 {
			fields[identity(node.Content[i]).text] = Value(node.Content[i+1])
		}
		return fields
	}
	if node.Tag == tagString {
		return node.Value
	}
	tag, value := resolve(node.Value)
	if node.Tag == tagFloat && tag == tagInt {
		value, _ = strconv.ParseFloat(fmt.Sprint(value), 64)
	}
	return value
}

// scalarID is equal for scalars of one type and value, however they are spelt.
type scalarID struct{ tag, text string }

func identity(node *yaml.Node) scalarID {
	switch node.Tag {
	case tagString:
		return scalarID{tagString, node.Value}
	case tagNull:
		return scalarID{tagNull, "null"}
	}
	return scalarID{node.Tag, fmt.Sprint(Value(node))}
}

// resolve types a plain scalar. A string's value is left out, as it is the text.
func resolve(text string) (tag string, value any) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return tagNull, nil
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
		return tagBool, true
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
		return tagBool, false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return tagFloat, math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return tagFloat, math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		return tagFloat, math.NaN()
	}
	if !strings.ContainsAny(text[:1], "+-.0123456789") {
		return tagString, nil
	}
	if text[0] != '.' {
		text = strings.ReplaceAll(text, "_", "")
	}
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return tagInt, n
	}
	if n, err := strconv.ParseUint(text, 0, 64); err == nil {
		return tagInt, n
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && floatSyntax.MatchString(text) {
		return tagFloat, f
	}
	return tagString, nil
}

// retag replaces the YAML 1.2 type that the parser gave a scalar with BOSH's.
func retag(node *yaml.Node) error {
	const quoted = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle | yaml.LiteralStyle | yaml.FoldedStyle
	if node.Style&yaml.TaggedStyle == 0 {
		node.Tag = tagString
		if node.Style&quoted == 0 {
			node.Tag, _ = resolve(node.Value)
		}
		return nil
	}
	switch node.Tag {
	case tagInt, tagFloat, tagBool, tagNull:
		if tag, _ := resolve(node.Value); tag != node.Tag && (tag != tagInt || node.Tag != tagFloat) {
			return fmt.Errorf("the value is tagged %s but is not %s", node.Tag, Describe(node))
		}
		return nil
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(node.Value)
		if err != nil {
			return errors.New("the value is tagged !!binary but is not base64")
		}
		node.Value = string(data)
	}
	node.Tag = tagString
	return nil
}

package ops

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

type segmentKind int

const (
	byKey segmentKind = iota
	byIndex
	byMatch
	atEnd
)

// segment is the text between two slashes of a path.
type segment struct {
	text     string
	kind     segmentKind
	optional bool
	// key is a map's key, or the field that a match compares with value.
	key, value string
	index      int
	// shift is the sum of :prev and :next.
	shift int
	// insert is "before", "after" or empty. misplaced says that a modifier follows it.
	insert    string
	misplaced bool
}

// isStar reports whether the segment means every item when it meets a list.
func (s segment) isStar() bool { return s.kind == byKey && s.key == "*" }

type path []segment

var unescaper = strings.NewReplacer("~0", "~", "~1", "/", "~7", ":")

func parsePath(text string) (path, error) {
	if text == "" {
		return nil, nil
	}
	if text[0] != '/' {
		return nil, errors.New("a path must start with /")
	}
	pieces := strings.Split(text[1:], "/")
	if len(pieces) > maxDepth {
		return nil, size{depth: len(pieces)}.check()
	}
	p := make(path, len(pieces))
	for i, piece := range pieces {
		p[i] = segment{text: piece, optional: i > 0 && p[i-1].optional}
		if err := p[i].parse(i == len(pieces)-1); err != nil {
			return nil, fmt.Errorf("segment %q: %w", piece, err)
		}
	}
	return p, nil
}

func (s *segment) parse(last bool) error {
	name, modifiers, modified := strings.Cut(s.text, ":")
	if strings.Contains(name, "~") {
		name = unescaper.Replace(name)
	}
	if index, err := strconv.ParseInt(name, 10, 64); err == nil {
		// No list is this long, and the bound keeps :prev and :next from overflowing.
		s.kind, s.index = byIndex, int(max(-1<<30, min(index, 1<<30)))
	} else if last && name == "-" {
		s.kind = atEnd
	} else {
		name, marked := strings.CutSuffix(name, "?")
		s.optional = s.optional || marked
		var matches bool
		if s.key, s.value, matches = strings.Cut(name, "="); matches {
			s.kind = byMatch
		}
	}
	if !modified {
		return nil
	}
	for modifier := range strings.SplitSeq(modifiers, ":") {
		s.misplaced = s.insert != ""
		switch modifier {
		case "prev":
			s.shift--
		case "next":
			s.shift++
		case "before", "after":
			s.insert = modifier
		default:
			return fmt.Errorf("%q is not prev, next, before or after; write a colon in a name as ~7, and ? before any modifier", modifier)
		}
	}
	if s.kind != byIndex && s.kind != byMatch {
		return errors.New("only an index or a key=value match takes a modifier")
	}
	return nil
}

// above names, for a message, the node that segment i looks into.
func (p path) above(i int) string {
	if i == 0 {
		return "the top level"
	}
	var text strings.Builder
	for _, s := range p[:i] {
		text.WriteString("/" + s.text)
	}
	return text.String()
}

package ops

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/diag"
	"github.com/fleetplan/fleetplan/internal/textfile"
)

// Parse reads a file that holds at most one YAML document, in UTF-8 or UTF-16.
// name is only used to say where things are.
func Parse(name string, data []byte) (*Document, error) {
	roots, warnings, err := parseAll(name, data)
	if err != nil {
		return nil, err
	}
	if len(roots) > 1 {
		return nil, diag.Errorf(Pos{File: name, Line: roots[1].Line}, "a second YAML document starts here; only an ops file may have several")
	}
	doc := newDocument(&source{file: name}, newNull(1))
	doc.Warnings = warnings
	if len(roots) == 1 {
		doc.Root = roots[0]
	}
	return doc, nil
}

// parseAll returns the roots of a file's documents, less the empty ones.
func parseAll(name string, data []byte) ([]*yaml.Node, []*Problem, error) {
	text := textfile.Decode(data)
	parsed, err := decodeAll(text)
	if err != nil {
		return nil, nil, syntaxProblem(name, text, err)
	}
	e := expander{file: name, anchored: map[*yaml.Node]size{}}
	for _, root := range parsed {
		if _, err := e.measure(root, 0); err != nil {
			return nil, nil, err
		}
	}
	var roots []*yaml.Node
	for _, root := range parsed {
		e.expand(root)
		if root.Tag != tagNull {
			roots = append(roots, root)
		}
	}
	return roots, e.warnings, e.problems.Err()
}

func decodeAll(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

var (
	libraryPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	tabIndent     = regexp.MustCompile(`^[ -]*\t`)
	pastedSpace   = regexp.MustCompile(`^[ -]*([\w.-]+:)?\x{A0}`)
)

func syntaxProblem(name string, text []byte, err error) *Problem {
	pos := Pos{File: name, Line: 1}
	cause := err.Error()
	if prefix := libraryPrefix.FindStringSubmatch(cause); prefix != nil {
		cause = cause[len(prefix[0]):]
		if line, err := strconv.Atoi(prefix[1]); err == nil {
			pos.Line = line
		}
	}
	if strings.HasPrefix(cause, "exceeded max depth") {
		return diag.Errorf(pos, "%v", size{depth: maxDepth + 1}.check())
	}
	pos.Line = failingLine(text, err, pos.Line)
	switch {
	case tabIndent.Match(lineAt(text, pos.Line)):
		cause = "this line is indented with a tab; YAML allows only spaces"
	case bytes.HasPrefix(lineAt(text, pos.Line), []byte("```")):
		cause = "this line is a Markdown code fence; remove it"
	case pastedSpace.Match(lineAt(text, pos.Line)), pastedSpace.Match(lineAt(text, pos.Line-1)):
		cause += "; this line or the one before has a no-break space (U+00A0) where YAML needs a plain one"
	case strings.HasPrefix(cause, "unknown anchor"):
		// The library quotes the name, which may be an unquoted password.
		cause = "an alias names no earlier anchor of this file; if the value is text that starts with *, quote it"
	}
	return diag.Errorf(pos, "invalid YAML: %s", cause)
}

// failingLine finds the first line by which the text fails as it does whole.
// The library's guess is often the start of the enclosing block, or nothing.
func failingLine(text []byte, whole error, guess int) int {
	const worthSearching = 1 << 20
	if len(text) > worthSearching {
		return guess
	}
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	return 1 + sort.Search(len(ends)-1, func(i int) bool {
		_, err := decodeAll(text[:ends[i]])
		return err != nil && err.Error() == whole.Error()
	})
}

func lineAt(text []byte, number int) []byte {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return line
		}
	}
	return nil
}

// Package diag describes problems in users' files, each with its place and cause.
package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
)

// Pos is a place in an input. File may also name a flag, which has no line.
type Pos struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Problem is one error or warning about an input.
type Problem struct {
	Pos
	Message string `json:"message"`
}

// Errorf makes a Problem.
func Errorf(pos Pos, format string, args ...any) *Problem {
	return &Problem{Pos: pos, Message: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string {
	if p.File == "" {
		return p.Message
	}
	return p.String() + ": " + p.Message
}

// List gathers problems, so that all are reported together. The zero value is empty.
type List []*Problem

// Addf adds one problem.
func (l *List) Addf(pos Pos, format string, args ...any) {
	*l = append(*l, Errorf(pos, format, args...))
}

// Add adds each problem that err holds.
func (l *List) Add(err error) {
	*l = append(*l, Problems(err)...)
}

// Err returns the problems in file order and without repeats, or nil if there are none.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	sorted := slices.Clone(l)
	slices.SortFunc(sorted, func(a, b *Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	all := &multierror.Error{ErrorFormat: onePerLine}
	for _, p := range slices.CompactFunc(sorted, func(a, b *Problem) bool { return *a == *b }) {
		all.Errors = append(all.Errors, p)
	}
	return all
}

// Problems takes err apart. An error of another kind becomes a problem with no place.
func Problems(err error) List {
	switch err := err.(type) { //nolint:errorlint // A wrapper's own words must be kept, so wrappers stay whole.
	case nil:
		return nil
	case *Problem:
		return List{err}
	case *multierror.Error:
		var all List
		for _, each := range err.Errors {
			all.Add(each)
		}
		return all
	default:
		return List{{Message: err.Error()}}
	}
}

func onePerLine(errs []error) string {
	lines := make([]string, len(errs))
	for i, err := range errs {
		lines[i] = err.Error()
	}
	return strings.Join(lines, "\n")
}

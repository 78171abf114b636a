package diag

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns `; did you mean "x"?` for the known name nearest to a
// misspelt one, or nothing if none is near.
func DidYouMean(name string, known []string) string {
	best, bestDistance := "", max(2, utf8.RuneCountInString(name)/3)+1
	for _, candidate := range known {
		distance := edits(strings.ToLower(name), strings.ToLower(candidate))
		if distance < bestDistance || distance == bestDistance && candidate < best {
			best, bestDistance = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// edits is the Levenshtein distance, but two neighbours swapped are one slip.
func edits(a, b string) int {
	at := 0
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	if len(a) == len(b) && at+1 < len(a) && a[at] == b[at+1] && a[at+1] == b[at] && a[at+2:] == b[at+2:] {
		return 1
	}
	return levenshtein.ComputeDistance(a, b)
}

package natural

import "testing"

func TestCompare(t *testing.T) {
	ordered := []string{"", "a", "a01", "a1", "a1b", "a2", "a10", "a99999999999999999999999", "ab", "b"}
	for i, a := range ordered {
		for j, b := range ordered {
			if got := Compare(a, b); (got < 0) != (i < j) || (got == 0) != (i == j) {
				t.Errorf("Compare(%q, %q) = %d", a, b, got)
			}
		}
	}
}

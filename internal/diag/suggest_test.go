package diag

import "testing"

func TestDidYouMean(t *testing.T) {
	known := []string{"lb1", "web1", "remove", "replace"}
	for name, want := range map[string]string{
		"wbe1":    `; did you mean "web1"?`,
		"REPLACE": `; did you mean "replace"?`,
		"remov":   `; did you mean "remove"?`,
		"ｒｅｐｌａｃｅ": "",
		"insert":  "",
	} {
		if got := DidYouMean(name, known); got != want {
			t.Errorf("for %q: got %q, want %q", name, got, want)
		}
	}
}

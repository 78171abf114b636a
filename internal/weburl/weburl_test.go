package weburl

import (
	"strings"
	"testing"
)

func TestCredentialsAreNeverShown(t *testing.T) {
	for text, want := range map[string]string{
		"http://example.com/a@b?hunter=x@y":  "http://example.com/a@b",
		"https://hunter@example.com":         "https://example.com",
		"https://me:hun@hunter@example.com/": "https://example.com/",
		"https://me:hunter/2@example.com/a":  "https://example.com/a",
		"https://me:hunter%zz@example.com/a": "https://example.com/a",
		"me:hunter@example.com/a":            "example.com/a",
	} {
		if got := Bare(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
		if _, err := Parse(text); err != nil && strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

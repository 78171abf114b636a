// Package need lets the tests pass with Go alone, and lets CI skip none.
package need

import (
	"os"
	"os/exec"
)

// Test is a testing.TB, or a script's.
type Test interface {
	Skip(...any)
	Fatal(...any)
}

// Programs skips the test unless all are in PATH. In CI it fails instead.
func Programs(t Test, names ...string) {
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			if os.Getenv("CI") != "" {
				t.Fatal(err)
			}
			t.Skip(err)
		}
	}
}

// Package e2e runs the fleetplan binary against real servers, as a user would,
// and judges it by what those servers saw. It imports none of the product.
package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/fleetplan/fleetplan/internal/testbed"
)

const binaryVariable = "FLEETPLAN_E2E_BINARY"

func TestMain(m *testing.M) {
	// These tests mostly wait. A -parallel flag, parsed later, still wins.
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.NumCPU()))); err != nil {
		panic(err)
	}
	testbed.MainAfter(m, build)
}

func build() (cleanUp func(), err error) {
	if os.Getenv(binaryVariable) != "" {
		return func() {}, nil
	}
	dir, err := os.MkdirTemp("", "fleetplan-e2e")
	if err != nil {
		return nil, err
	}
	cleanUp = func() { os.RemoveAll(dir) }
	path := filepath.Join(dir, "fleetplan")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "../cmd/fleetplan").CombinedOutput(); err != nil {
		cleanUp()
		return nil, fmt.Errorf("building fleetplan: %w\n%s", err, out)
	}
	return cleanUp, os.Setenv(binaryVariable, path)
}

// binary returns the program under test. Looking at the sources tells go test
// that a cached result depends on them, which it cannot see from the imports.
var binary = sync.OnceValues(func() (string, error) {
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == ".." {
			return err
		}
		if entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		_, _ = os.Stat(path)
		return nil
	})
	return os.Getenv(binaryVariable), err
})

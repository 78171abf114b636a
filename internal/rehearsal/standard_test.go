package rehearsal

import (
	"strings"
	"testing"

	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

func TestStandardRows(t *testing.T) {
	d, err := manifest.Load(manifest.Source{Manifest: "../../examples/bad-health-check/manifest.yml"})
	if err != nil {
		t.Fatal(err)
	}
	rows, err := Standard(d, planner.Options{}, DefaultSeed)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(rows[1].Cells()[:5], "|"), "never healthy|failed|api: canary|1|1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

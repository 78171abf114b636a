package provider

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/internal/fleet"
)

const patience = 2 * time.Minute

var shop = fleet.Scope{Deployment: "shop"}

func TestMain(m *testing.M) {
	if dir := os.Getenv(controllerVariable); dir != "" {
		actAsController(dir)
	}
	cache, err := os.MkdirTemp("", "fleetplan-cache")
	if err != nil || os.Setenv("FLEETPLAN_CACHE", cache) != nil {
		panic(err)
	}
	defer os.RemoveAll(cache)
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func named(name string) fleet.Create {
	return fleet.Create{Scope: shop, Machine: fleet.MachineSpec{Name: name, Instance: "db/0"}}
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

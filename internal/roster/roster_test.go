package roster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/fleetplan/fleetplan/manifest"
)

func deployment(hosts ...manifest.Host) *manifest.Deployment {
	return &manifest.Deployment{Name: "shop", Groups: []*manifest.Group{
		{Name: "lb", Hosts: []manifest.Host{{Name: "lb1"}}},
		{Name: "web", Hosts: hosts, Jobs: []manifest.Job{{Name: "app"}}},
	}}
}

func numbered(n int) (hosts []manifest.Host) {
	for i := range n {
		hosts = append(hosts, manifest.Host{Name: fmt.Sprint("h", i), AZ: "z1"})
	}
	return hosts
}

func TestIndexes(t *testing.T) {
	d := deployment(manifest.Host{Name: "a"}, manifest.Host{Name: "b"}, manifest.Host{Name: "c", Index: new(2)}, manifest.Host{Name: "d"})
	got, err := Indexes(d, map[string]int{"web/b": 0, "web/gone": 1})
	if want := (map[string]int{"lb/lb1": 0, "web/a": 3, "web/b": 0, "web/c": 2, "web/d": 4}); err != nil || !maps.Equal(got, want) {
		t.Errorf("%v, %v; want %v", got, err, want)
	}
	if _, err := Indexes(d, map[string]int{"web/b": 2}); err == nil || !strings.Contains(err.Error(), "web/b and web/c both have index 2") {
		t.Errorf("a pin on a taken index: %v", err)
	}
}

func TestAnchorsAreOddAndChangeOneAtATime(t *testing.T) {
	var before []string
	for n := 1; n < 60; n++ {
		anchors := Anchors(deployment(numbered(n)...))
		if want := map[bool]int{true: 1, false: 3}[n < 3]; len(anchors) != want || slices.Contains(anchors, "lb/lb1") {
			t.Fatalf("%d hosts: %v", n, anchors)
		}
		if lost := slices.DeleteFunc(before, func(id string) bool { return slices.Contains(anchors, id) }); len(lost) > 1 {
			t.Errorf("host %d replaced %v", n, lost)
		}
		before = anchors
	}
}

func TestAnchorsSpreadOverZones(t *testing.T) {
	anchors := Anchors(deployment(append(numbered(50), manifest.Host{Name: "x", AZ: "z2"}, manifest.Host{Name: "y", AZ: "z3"})...))
	if !slices.Contains(anchors, "web/x") || !slices.Contains(anchors, "web/y") {
		t.Error(anchors)
	}
}

func TestSelect(t *testing.T) {
	d := deployment(numbered(3)...)
	s, err := Select(d, []string{"web/h2", "h[01]"}, []string{"h0"})
	got := []Choice{s.Of("lb/lb1"), s.Of("web/h0"), s.Of("web/h1"), s.Of("web/h2")}
	if err != nil || !slices.Equal(got, []Choice{Unselected, Excluded, Selected, Selected}) || s.Rank("web/h2") >= s.Rank("web/h1") {
		t.Errorf("%v, %v", got, err)
	}
	for _, term := range []string{"", "[", "wbe"} {
		if _, err := Select(d, []string{term}, nil); err == nil {
			t.Errorf("%q was accepted", term)
		}
	}
}

package inventory

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fleetplan/fleetplan/internal/test/need"
)

// ansibleList returns what the real ansible-inventory prints for a source.
func ansibleList(t *testing.T, source string) []byte {
	t.Helper()
	need.Programs(t, "ansible-inventory")
	cmd := exec.Command("ansible-inventory", "-i", source, "--list")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_UNPARSED_FAILED=1"}
	out, err := cmd.Output()
	must(t, err)
	return out
}

// view is each group's hosts, and each host's scalar variables.
type view struct {
	Groups map[string][]string
	Vars   map[string]map[string]string
}

// ansibleView reads a listing with no help from the code under test.
func ansibleView(t *testing.T, listing []byte) view {
	t.Helper()
	var groups map[string]struct {
		Hosts, Children []string
		Hostvars        map[string]map[string]any
	}
	must(t, json.Unmarshal(listing, &groups))
	var members func(string) []string
	members = func(name string) []string {
		all := slices.Clone(groups[name].Hosts)
		for _, child := range groups[name].Children {
			all = append(all, members(child)...)
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	v := view{map[string][]string{}, map[string]map[string]string{}}
	for name := range groups {
		if hosts := members(name); len(hosts) > 0 {
			v.Groups[name] = hosts
		}
	}
	for _, host := range v.Groups["all"] {
		v.Vars[host] = map[string]string{}
		for name, value := range groups["_meta"].Hostvars[host] {
			if name == "ansible_ssh_port" {
				name = "ansible_port"
			}
			switch value := value.(type) {
			case string, float64, bool:
				v.Vars[host][name] = fmt.Sprint(value)
			}
		}
	}
	return v
}

func ourView(t *testing.T, inv *Inventory) view {
	t.Helper()
	v := view{map[string][]string{}, map[string]map[string]string{}}
	for _, group := range inv.groupNames() {
		hosts, _, _ := inv.Hosts(group)
		for _, h := range hosts {
			v.Groups[group] = append(v.Groups[group], h.Name)
			vars := map[string]string{"ansible_host": h.Address, "ansible_user": h.User, "ansible_port": fmt.Sprint(h.Port)}
			maps.DeleteFunc(vars, func(_, text string) bool { return text == "" || text == "0" })
			for name, text := range h.Labels {
				vars[name] = text
				if text == "True" {
					vars[name] = "true"
				}
			}
			v.Vars[h.Name] = vars
		}
		slices.Sort(v.Groups[group])
	}
	return v
}

func TestAgreesWithAnsible(t *testing.T) {
	for _, name := range []string{"fleet.ini", "fleet.yml", "script.json"} {
		t.Run(name, func(t *testing.T) {
			source, err := filepath.Abs("testdata/" + name)
			must(t, err)
			data, err := os.ReadFile(source)
			must(t, err)
			if name == "script.json" {
				source = filepath.Join(t.TempDir(), "script")
				must(t, os.WriteFile(source, []byte("#!/bin/sh\ncat <<'END'\n"+string(data)+"END\n"), 0o700))
			}
			listing := ansibleList(t, source)
			want := ansibleView(t, listing)

			inv, err := parseFile(name, data)
			must(t, err)
			expect(t, ourView(t, inv), want)

			inv, err = ParseJSON("ansible-inventory", listing)
			must(t, err)
			expect(t, ourView(t, inv), want)
		})
	}
}

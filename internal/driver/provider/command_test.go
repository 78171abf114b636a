package provider

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/internal/driver/provider/providertest"
	"github.com/fleetplan/fleetplan/internal/test/need"
	"github.com/fleetplan/fleetplan/internal/test/testbed"
	"github.com/fleetplan/fleetplan/internal/test/testbed/expect"
	"github.com/fleetplan/fleetplan/manifest"
)

func scripted(dir, script string, timeout time.Duration) *Command {
	return NewCommand(manifest.Cloud{Run: &manifest.Command{Shell: script, Folder: dir}, Timeout: timeout})
}

func TestExampleCommandsConform(t *testing.T) {
	need.Programs(t, "jq")
	example := func(name string, env map[string]string) driver.Provider {
		return NewCommand(manifest.Cloud{Timeout: patience, Run: &manifest.Command{Args: []string{"./provider"}, Folder: "../../../examples/" + name, Env: env}})
	}
	providertest.Run(t, providertest.Subject{
		New: func(t *testing.T) driver.Provider {
			return example("command-provider", map[string]string{"CLOUD": t.TempDir()})
		},
		NewAutoscaled: func(t *testing.T, _ driver.Scope) driver.Provider {
			dir := t.TempDir()
			expect.OK(t, os.WriteFile(filepath.Join(dir, "workers"), []byte(workersInAFile), 0o755))
			expect.OK(t, os.WriteFile(filepath.Join(dir, "workers.list"), []byte("w1 192.0.2.1 v1\nw2 192.0.2.2 v1\n"), 0o644))
			return example("swarm-workers", map[string]string{"PATH": dir + ":" + os.Getenv("PATH")})
		},
	})
}

const workersInAFile = `#!/bin/sh
case $1 in
template) echo v2 ;;
list) cat "$0.list" ;;
add) echo "$2 192.0.2.9 v2" >>"$0.list" ;;
remove) grep -v "^$2 " "$0.list" >"$0.new" && mv "$0.new" "$0.list" ;;
esac
`

func TestCommandRequests(t *testing.T) {
	dir := t.TempDir()
	c := scripted(dir, "cat >>requests", patience)
	create := named("db-b")
	create.Machine.VMType, create.Replaces, create.Address = manifest.CloudItem{Name: "big", Properties: []byte(`{"cores": 4}`)}, "db-a", "192.0.2.1"
	_, _ = c.List(t.Context(), driver.Scope{Deployment: "shop", Autoscaled: "workers"})
	_, _ = c.Create(t.Context(), create)
	_, _ = c.Disk(t.Context(), driver.DiskChange{Scope: shop, Action: driver.DiskCopy, From: "d1", Disk: driver.Disk{Name: "d2", Instance: "db/0", Role: driver.DiskSpare, SizeMB: 9}})
	_, err := c.Delete(t.Context(), driver.Delete{Scope: shop, Name: "db-a"})
	expect.Error(t, err, "bad answer to delete db-a: it printed nothing")
	want := `{"protocol":1,"call":"list","deployment":"shop","autoscaled":"workers"}
{"protocol":1,"call":"create","deployment":"shop","machine":{"name":"db-b","instance":"db/0","vm_type":{"name":"big","cloud_properties":{"cores":4}}},"replaces":"db-a","address":"192.0.2.1"}
{"protocol":1,"call":"disk","deployment":"shop","action":"copy","disk":{"name":"d2","instance":"db/0","role":"spare","size_mb":9},"from":"d1"}
{"protocol":1,"call":"delete","deployment":"shop","name":"db-a"}
`
	if got := read(filepath.Join(dir, "requests")); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestCommandBadAnswers(t *testing.T) {
	dir := t.TempDir()
	c := scripted(dir, "cat answer", patience)
	answer := func(text string) { expect.OK(t, os.WriteFile(filepath.Join(dir, "answer"), []byte(text), 0o600)) }
	listing := func(machines, disks string) string {
		return fmt.Sprintf(`{"protocol": 1, "machines": [%s], "disks": [%s]}`, machines, disks)
	}
	const a, d = `{"name": "a", "instance": "db/0", "address": "192.0.2.1"`, `{"name": "d", "instance": "db/0", "role": "active", "size_mb": 1`
	for text, want := range map[string]string{
		" \n":                               "printed nothing",
		"null":                              "other than a JSON object",
		"Logging in\n" + listing("", ""):    "send any other output to stderr",
		listing("", "") + "{}":              "want one JSON object",
		`{"protocol": 1, "machines": [`:     "want one JSON object",
		`{"machines": [], "disks": []}`:     `want "protocol": 1`,
		`{"protocol": 2, "servers": []}`:    `want "protocol": 1`,
		`{"protocol": 1, "machines": null}`: `no "machines"`,
		`{"protocol": 1, "machines": []}`:   `no "disks"`,

		listing(a+`, "ip": "x"}`, ""):                    `unknown field "ip"`,
		listing(a+`, "port": "22"}`, ""):                 `"port" cannot be a JSON string`,
		listing(a+`, "port": 70000}`, ""):                "want 1 to 65535",
		listing(a+`, "name": "A b"}`, ""):                "cannot name a machine",
		listing(a+`, "instance": "db"}`, ""):             "GROUP/NAME",
		listing(a+`, "address": ""}`, ""):                `no "address"`,
		listing(a+`, "address": "-v"}`, ""):              "want an IP address",
		listing(a+`, "dir": "here"}`, ""):                "absolute paths",
		listing(a+"},"+a+"}", ""):                        "machine a is listed twice",
		listing("", d+"},"+d+"}"):                        "disk d is listed twice",
		listing("", d+`, "role": "main"}`):               "want active, spare or orphaned",
		listing("", d+`, "size_mb": 0}`):                 "above 0",
		listing("", d+`, "machine": "a"}`):               "which is not listed",
		listing("", d+`, "instance": "", "machine":""}`): "GROUP/NAME",

		listing(a+"}", d+`, "machine": "a"},`+d+`, "name": "e", "machine": "a"}`): "more than one disk",
	} {
		answer(text)
		_, err := c.List(t.Context(), shop)
		expect.Error(t, err, want)
	}
	for text, want := range map[string]string{
		`{"protocol": 1}`: `no "machine"`,
		`{"protocol": 1, "machine": ` + a + `, "name": "b"}}`:        `another machine, "b"`,
		`{"protocol": 1, "machine": ` + a + `, "instance": "db/1"}}`: `want "db/0"`,
	} {
		answer(text)
		_, err := c.Create(t.Context(), named("a"))
		expect.Error(t, err, want)
	}
	_, err := scripted(dir, "echo '"+listing("", "")+"'; seq 5000 >&2; echo over quota >&2; exit 3", patience).List(t.Context(), shop)
	expect.Error(t, err, "failed on list: exit status 3: ")
	expect.Error(t, err, "5000\nover quota")
}

func pidIn(t *testing.T, path string) (pid int) {
	t.Helper()
	testbed.WaitFor(t, path, func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(read(path)))
		return pid > 0
	})
	return pid
}

func TestCommandTimeoutEndsItsChildren(t *testing.T) {
	dir := t.TempDir()
	for timeout := 200 * time.Millisecond; read(filepath.Join(dir, "child")) == ""; timeout *= 2 {
		_, err := scripted(dir, "sleep 600 & echo $! >child; wait", timeout).Create(t.Context(), named("slow"))
		expect.Error(t, err, "timed out after "+timeout.String())
	}
	child := pidIn(t, filepath.Join(dir, "child"))
	testbed.WaitFor(t, "the child's end", func() bool { return hasEnded(child) })
}

const (
	controllerVariable = "FLEETPLAN_TEST_CONTROLLER"
	// slowCreate leaves a daemon behind, which must not count as the call.
	slowCreate = `machine='{"name": "db", "instance": "db/0", "address": "192.0.2.1"}'
if grep -q '"list"'; then
	[ -e made ] || machine=
	echo "{\"protocol\": 1, \"machines\": [$machine], \"disks\": []}"; exit
fi
if [ ! -e made ]; then
	sleep 600 & echo $! >>daemon
	until [ -e go ]; do sleep 0.02; done
	echo still here; echo and here >&2; echo once >>made; exit
fi
echo "{\"protocol\": 1, \"machine\": $machine}"`
)

func actAsController(dir string) {
	_, err := scripted(dir, slowCreate, patience).Create(context.Background(), named("db"))
	panic(err)
}

func TestCommandOutlivesItsController(t *testing.T) {
	dir := t.TempDir()
	controller := exec.Command(os.Args[0])
	controller.Env = append(os.Environ(), controllerVariable+"="+dir)
	expect.OK(t, controller.Start())
	daemon, err := os.FindProcess(pidIn(t, filepath.Join(dir, "daemon")))
	expect.OK(t, err)
	t.Cleanup(func() { _ = daemon.Kill() })
	// The controller names the call in its lock only after it has started it.
	locks, err := lockDir(shop.Deployment)
	expect.OK(t, err)
	testbed.WaitFor(t, "the lock to name the call", func() bool { return strings.HasPrefix(read(filepath.Join(locks, "machine-db")), "process group ") })
	expect.OK(t, controller.Process.Kill())
	_ = controller.Wait()

	hasty := scripted(dir, slowCreate, 50*time.Millisecond)
	_, err = hasty.List(t.Context(), shop)
	expect.Error(t, err, "an earlier call to the provider (process group ")
	_, err = hasty.Create(t.Context(), named("db"))
	expect.Error(t, err, "is still at work after 50ms")

	c := scripted(dir, slowCreate, patience)
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := c.List(brief, shop); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a wait whose context ended returned %v", err)
	}
	expect.OK(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
	if listing, err := c.List(t.Context(), shop); len(listing.Machines) != 1 {
		t.Fatalf("got %+v, %v", listing, err)
	}
	_, err = c.Create(t.Context(), named("db"))
	if expect.OK(t, err); read(filepath.Join(dir, "made")) != "once\n" {
		t.Error("the machine was made twice")
	}
}

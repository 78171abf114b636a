package host_test

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/internal/driver/artifact"
	"github.com/fleetplan/fleetplan/internal/driver/host"
	"github.com/fleetplan/fleetplan/internal/driver/host/hosttest"
	"github.com/fleetplan/fleetplan/internal/driver/transport"
	"github.com/fleetplan/fleetplan/internal/shell"
	"github.com/fleetplan/fleetplan/internal/test/testbed"
	"github.com/fleetplan/fleetplan/manifest"
)

func TestMain(m *testing.M) {
	// These tests mostly wait out timeouts, so more of them fit than there are cores. -parallel still wins.
	_ = flag.Set("test.parallel", "8")
	testbed.Main(m)
}

const hostile = hosttest.Hostile

// contract is what every real machine must do beyond hosttest's suite: it takes a shell, a disk or a race.
var contract = []func(*rig){
	lookingMakesNoFolder, ledgerFiles, fenceRace, tornClaims, movedLedger,
	commands, slowUnless, environment, cleanStart, output, flood, timeouts, hangUp, daemons, secretsStayOutOfSight,
	outputOfACutAttempt, strayAttempts, racingCopies, killedSupervisor, probes,
	files, fileModes, fileLinks, validation, largeFiles, cutFileStep, fileReadings,
	folders, inPlace, validatorsSeeTheRealName, lines, secondReading, timeoutEndsOtherGroups,
	artifacts, pruning, sharedArtifacts, sharedPaths,
}

// machine is somewhere to run the contract.
type machine struct {
	endpoint transport.Endpoint
	// box is nil for this machine.
	box *testbed.Host
	// prelude follows the real one.
	prelude string
}

func (m machine) runAll(t *testing.T, tests ...func(*rig)) {
	for _, test := range tests {
		name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(name[strings.LastIndexByte(name, '.')+1:], func(t *testing.T) {
			t.Parallel()
			test(m.rig(t))
		})
	}
}

func (m machine) runContract(t *testing.T) {
	hosttest.Run(t, m.subject())
	m.runAll(t, contract...)
}

func sshMachine(t *testing.T, options testbed.Options) machine {
	network := testbed.NewFleet(t)
	box := network.Add("box", options)
	return machine{endpoint: transport.Endpoint{Name: box.Name, SSHConfig: network.SSHConfig, Become: options.Sudo}, box: box}
}

var local = machine{endpoint: transport.Endpoint{Local: true}}

func TestContractOverSSH(t *testing.T) {
	t.Parallel()
	sshMachine(t, testbed.Options{User: "deploy", SSHD: []string{"MaxStartups 100"}}).runContract(t)
}

func TestContractOverSSHWithBusyBoxAndSudo(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "busybox")
	m := sshMachine(t, testbed.Options{User: "deploy", Sudo: true, SSHD: []string{"MaxStartups 100"}})
	// Its applets come first in PATH, as well as being the login's shell.
	m.box.Run("busybox --install -s /usr/local/sbin && ln -sf $(command -v busybox) /bin/sh")
	m.runContract(t)
}

func TestContractLocally(t *testing.T) {
	for _, name := range []string{"dash", "bash", "busybox"} {
		t.Run(name, func(t *testing.T) {
			useShell(t, name)
			local.runContract(t)
			local.runAll(t, cutRequests)
		})
	}
}

// useShell makes the program this machine's sh. With BusyBox, PATH holds nothing but its applets.
func useShell(t testing.TB, name string) {
	program, err := exec.LookPath(name)
	if err != nil {
		testbed.Need(t, name)
	}
	bin := t.TempDir()
	names, path := []string{"sh"}, bin+":"+os.Getenv("PATH")
	if name == "busybox" {
		applets, err := exec.Command(program, "--list").Output()
		must(t, err)
		names, path = strings.Fields(string(applets)), bin
	}
	for _, name := range names {
		must(t, os.Symlink(program, filepath.Join(bin, name)))
	}
	t.Setenv("PATH", path)
}

// rig is a Host with a folder of its own, and a way to look at that from outside.
type rig struct {
	testing.TB
	machine
	*host.Host
	connections *transport.Connections
	// base exists, and holds dir, which does not yet.
	base, dir string
	slot      driver.Slot
	fence     driver.Fence
}

func (m machine) rig(t testing.TB) *rig {
	r := &rig{TB: t, machine: m, slot: driver.Slot{Deployment: "Shop", Name: "web/" + hostile}, fence: driver.Fence{Epoch: 1, Holder: "first"}}
	if m.box == nil {
		r.base = t.TempDir()
	} else {
		r.base = strings.TrimSpace(m.box.Run("d=$(mktemp -d); chown " + m.box.User + " $d; echo $d"))
	}
	r.dir = r.base + "/it's a *dir*"
	r.connect()
	return r
}

func (r *rig) connect() {
	connections := transport.NewConnections(transport.Config{Prelude: host.Prelude + r.prelude})
	r.Cleanup(func() { connections.Close() })
	r.connections = connections
	r.Host = host.New(connections.To(r.endpoint), r.dir, artifact.NewCache())
}

// function returns the prelude's definition of one.
func (r *rig) function(name string) string {
	r.Helper()
	text := regexp.MustCompile(`(?ms)^` + name + `\(\) \{$.*?^\}$`).FindString(host.Prelude)
	if text == "" {
		r.Fatalf("the prelude has no %s", name)
	}
	return text
}

// holdTimeouts starts a command's timeout anew for as long as a script fails in dir. A slow machine then cannot
// end the command before it has done what the test needs. The script runs each time that the watchdog reads the clock.
func (r *rig) holdTimeouts(until string) {
	r.Helper()
	r.prelude += "\nreal_" + r.function("fp_clock") + `
fp_clock() {
	real_fp_clock
	[ -z "$_pace" ] || (cd ` + shell.Quote(r.dir) + ` 2>/dev/null; ` + until + `) || _deadline=$((_now + _tick + _timeout))
}
`
	r.connect()
}

// sh runs a script in dir, or base if there is none yet, and not through the Host.
func (r *rig) sh(script string) string {
	r.Helper()
	script = "cd " + shell.Quote(r.dir) + " 2>/dev/null || cd " + shell.Quote(r.base) + "\n" + script
	cmd := exec.Command("/bin/sh", "-c", script)
	if r.box != nil {
		user := r.box.User
		if r.endpoint.Become {
			user = "root"
		}
		// BusyBox has a setpriv too, which lacks these options.
		cmd = r.box.Command(shell.Join("/usr/bin/setpriv", "--reuid", user, "--regid", user, "--clear-groups", "sh", "-c", script))
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (r *rig) want(script, want string) {
	r.Helper()
	if got := r.sh(script); got != want {
		r.Errorf("%s printed %q, want %q", script, got, want)
	}
}

func (r *rig) waitUntil(script string) {
	r.Helper()
	testbed.WaitFor(r, script, func() bool { return r.sh("if "+script+"; then echo yes; fi 2>/dev/null") == "yes\n" })
}

// waitGone waits until the process whose ID is in a file has ended.
func (r *rig) waitGone(file string) {
	r.Helper()
	r.waitUntil("[ -s " + file + " ] && ! grep -q '^State:.[^Z]' /proc/$(cat " + file + ")/status")
}

func (r *rig) attempt(step manifest.Step) driver.Apply {
	return driver.Apply{
		Fence: r.fence, Slot: r.slot, Attempt: rand.Text(), Step: step,
		Env: driver.Env{"FLEETPLAN_GROUP": "web"}, Ahead: []byte("ahead\n"), After: []byte("after\n"),
	}
}

var (
	changed   = driver.Outcome{Changed: true}
	unchanged = driver.Outcome{}
)

func (r *rig) send(apply driver.Apply) driver.Outcome {
	r.Helper()
	outcome, err := r.Apply(r.Context(), apply)
	must(r, err)
	return outcome
}

// do makes a new attempt at a step.
func (r *rig) do(step manifest.Step, want driver.Outcome) {
	r.Helper()
	equal(r, r.send(r.attempt(step)), want)
}

// startAndCut sends an attempt, and cuts the connection once the step has made the file "started".
func (r *rig) startAndCut(apply driver.Apply) {
	r.Helper()
	ctx, cancel := context.WithCancel(r.Context())
	ended, sender := make(chan error), r.Host
	go func() {
		_, err := sender.Apply(ctx, apply)
		ended <- err
	}()
	r.waitUntil("[ -s started ]")
	cancel()
	r.connections.Close()
	if <-ended == nil {
		r.Fatal("a cut request ended well")
	}
	r.connect()
}

func (r *rig) stage(steps ...manifest.Step) {
	r.Helper()
	_, err := r.Stage(r.Context(), driver.Stage{Fence: r.fence, Slot: r.slot, Steps: steps})
	must(r, err)
}

func (r *rig) write(write driver.Write) {
	r.Helper()
	write.Fence, write.Slot = r.fence, r.slot
	_, err := r.Write(r.Context(), write)
	must(r, err)
}

func (r *rig) read(read driver.Read) driver.Reading {
	r.Helper()
	read.Slot = r.slot
	reading, err := r.Read(r.Context(), read)
	must(r, err)
	return reading
}

func (r *rig) wantJournal(want string) {
	r.Helper()
	equal(r, string(r.read(driver.Read{}).Journal), want)
}

func (r *rig) wantDiffers(step manifest.Step, want string) {
	r.Helper()
	equal(r, r.read(driver.Read{Steps: []manifest.Step{step}}).Steps[0].Differs, want)
}

func run(script string) manifest.Step {
	return manifest.Step{Name: "run", Run: &manifest.Command{Shell: script}}
}

// blocked is a command that runs until the file "go" exists.
const blocked = "echo $$ >>started; until [ -e go ]; do sleep 0.05; done"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q lacks %q", text, part)
	}
}

// refused wants an error that comes from the host, and not from the connection.
func refused(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || errors.Is(err, driver.ErrLost) || errors.Is(err, driver.ErrUnreachable) {
		t.Fatalf("got %v, want a refusal that says %q", err, part)
	}
	contains(t, err.Error(), part)
}

package transport_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/internal/driver/transport"
	"github.com/fleetplan/fleetplan/internal/test/testbed"
)

// configure puts lines before the endpoint's configuration, so that they win.
func configure(t testing.TB, endpoint transport.Endpoint, lines ...string) transport.Endpoint {
	rest, err := os.ReadFile(endpoint.SSHConfig)
	must(t, err)
	endpoint.SSHConfig = filepath.Join(t.TempDir(), "ssh config")
	must(t, os.WriteFile(endpoint.SSHConfig, append([]byte(strings.Join(lines, "\n")+"\n"), rest...), 0o600))
	return endpoint
}

// processesNaming returns the live processes that have an argument.
func processesNaming(argument string) (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if args, _ := os.ReadFile(file); strings.Contains(string(args), "\x00"+argument+"\x00") {
			pid, _ := strconv.Atoi(strings.Split(file, "/")[2])
			pids = append(pids, pid)
		}
	}
	return pids
}

func loginError(t testing.TB, endpoint transport.Endpoint) error {
	_, err := connect(t, endpoint).Login(t.Context())
	return err
}

// inExtraShell runs a script where the first shell cannot.
func inExtraShell(t testing.TB, conn transport.Conn, text string) string {
	t.Helper()
	reply, err := conn.Stream(t.Context(), script(text), strings.NewReader(""))
	must(t, err)
	return string(reply.Output)
}

func TestLogin(t *testing.T) {
	box, endpoint := newBox(t, testbed.Options{User: "deploy", Sudo: true})
	for _, endpoint.Become = range []bool{false, true} {
		conn := connect(t, endpoint)
		login, err := conn.Login(t.Context())
		must(t, err)
		equal(t, login, transport.Login{Home: "/home/deploy", Root: endpoint.Become, BootID: box.BootID(), System: login.System})
		equal(t, inExtraShell(t, conn, "id -u") == "0\n", endpoint.Become)
	}
	equal(t, box.Logins(), 2)

	box.Run("rm /etc/sudoers.d/*")
	fails(t, loginError(t, endpoint), driver.ErrUnreachable, "sudo -n sh", "a password is required")
	box.Run("rm $(command -v sudo)")
	fails(t, loginError(t, endpoint), driver.ErrUnreachable, "sudo -n sh", "not found")
}

func TestNoisyLoginShells(t *testing.T) {
	t.Parallel()
	for name, rc := range map[string]string{"bash": ".bashrc", "tcsh": ".cshrc", "fish": ".config/fish/config.fish"} {
		t.Run(name, func(t *testing.T) {
			testbed.Need(t, name)
			box, endpoint := newBox(t, testbed.Options{User: "deploy", Sudo: true, SSHD: []string{"Banner /etc/hostname"}})
			box.WriteFile(box.Home+"/"+rc, "seq 30000\nls /missing\nprintf 'no newline'\ntouch /tmp/sourced\n")
			box.Run(`chown -R deploy /home/deploy; sed -i "/^deploy:/s,/bin/sh,$(command -v ` + name + `)," /etc/passwd`)
			for _, endpoint.Become = range []bool{false, true} {
				conn := connect(t, endpoint)
				login, err := conn.Login(t.Context())
				must(t, err)
				equal(t, login, transport.Login{Home: box.Home, Root: endpoint.Become, BootID: box.BootID(), System: login.System})
				equal(t, run(t, conn, "greet 'you!'"), "hello you!\n")
				equal(t, inExtraShell(t, conn, "greet you"), "hello you\n")
			}
			equal(t, box.Exists("/tmp/sourced"), true)
		})
	}
}

func TestConfigurationThatWouldBreakAShell(t *testing.T) {
	box, endpoint := newBox(t, testbed.Options{SSHD: []string{"AcceptEnv COLOUR"}})
	own := t.TempDir()
	conn := connect(t, configure(t, endpoint,
		"RequestTTY force", "RemoteCommand top", "SessionType none", "StdinNull yes", "ForkAfterAuthentication yes",
		"ControlMaster auto", "ControlPath "+own+"/socket", "ControlPersist 1h",
		"ExitOnForwardFailure yes", "RemoteForward 127.0.0.1:22 127.0.0.1:1", "LocalForward "+own+"/forward 127.0.0.1:22",
		"PermitLocalCommand yes", "LocalCommand cat", "IgnoreUnknown UseKeychain", "UseKeychain yes", "SetEnv COLOUR=red"))
	equal(t, run(t, conn, "echo $COLOUR"), "red\n")
	equal(t, inExtraShell(t, conn, "echo $COLOUR"), "red\n")
	equal(t, box.Logins(), 1)
	made, err := os.ReadDir(own)
	must(t, err)
	equal(t, len(made), 0)
}

func TestEndpointOverridesConfiguration(t *testing.T) {
	box, endpoint := newBox(t, testbed.Options{User: "deploy", SSHD: []string{"Port 2222"}})
	endpoint = configure(t, endpoint, "HostName 127.0.0.1", "Port 1", "User nobody")
	endpoint.Address, endpoint.Port, endpoint.User = box.Address, 2222, "deploy"
	equal(t, run(t, connect(t, endpoint), "id -un"), "deploy\n")
}

func TestCertificateWithAskpassOrAgent(t *testing.T) {
	testbed.Need(t, "ssh-keygen", "ssh-agent", "ssh-add")
	network := testbed.NewFleet(t)
	box := network.Add("box", testbed.Options{SSHD: []string{"TrustedUserCAKeys /etc/ssh/ca.pub"}})
	dir := t.TempDir()
	here := connect(t, transport.Endpoint{Local: true})
	ca := run(t, here, "cd "+dir+` && ssh-keygen -qt ed25519 -N '' -f ca && ssh-keygen -qt ed25519 -a 1 -N sesame -f key &&
		ssh-keygen -qs ca -I test -n root key.pub && printf '#!/bin/sh\necho sesame\n' >ask && chmod +x ask && cat ca.pub`)
	box.WriteFile("/etc/ssh/ca.pub", ca)
	box.WriteFile("/etc/ssh/authorized_keys", "")
	endpoint := configure(t, transport.Endpoint{Name: "box", SSHConfig: network.SSHConfig}, "IdentityFile "+dir+"/key", "IdentityAgent "+dir+"/agent")

	t.Setenv("SSH_ASKPASS_REQUIRE", "force")
	t.Setenv("SSH_ASKPASS", "")
	fails(t, loginError(t, endpoint), driver.ErrUnreachable, "Permission denied")
	t.Setenv("SSH_ASKPASS", dir+"/ask")
	must(t, loginError(t, endpoint))

	agent := exec.CommandContext(t.Context(), "ssh-agent", "-D", "-a", dir+"/agent")
	must(t, agent.Start())
	t.Cleanup(func() { _ = agent.Wait() })
	t.Setenv("SSH_AUTH_SOCK", dir+"/agent")
	testbed.WaitFor(t, "the agent to take the key", func() bool { return exec.Command("ssh-add", dir+"/key").Run() == nil })
	t.Setenv("SSH_ASKPASS", "")
	must(t, loginError(t, endpoint))
}

func TestUnreachableSaysWhy(t *testing.T) {
	box, endpoint := newBox(t, testbed.Options{})
	fails(t, loginError(t, configure(t, endpoint, "UserKnownHostsFile /dev/null")), driver.ErrUnreachable, "Host key verification failed")
	fails(t, loginError(t, configure(t, endpoint, "User nobody-at-all", "LogLevel QUIET")), driver.ErrUnreachable, "Permission denied")
	fails(t, loginError(t, configure(t, endpoint, "Nonsense yes")), driver.ErrUnreachable, "line 1: Bad configuration option")

	for _, bad := range []string{"-V", "a b", "a;b", "$(a)", "a\nb"} {
		name, address, user := endpoint, endpoint, endpoint
		name.Name, address.Address, user.User = bad, bad, bad
		for _, endpoint := range []transport.Endpoint{name, address, user} {
			fails(t, loginError(t, endpoint), driver.ErrUnreachable, strconv.Quote(bad)+" cannot be")
		}
	}

	box.StopSSHD()
	conn := connect(t, endpoint)
	fails(t, <-start(t.Context(), conn, "true", time.Minute), driver.ErrUnreachable, "Connection refused")
	box.StartSSHD()
	equal(t, run(t, conn, "greet again"), "hello again\n")
}

func TestLoginWhoseCommandIsReplacedByAShell(t *testing.T) {
	box, endpoint := newBox(t, testbed.Options{SSHD: []string{"ForceCommand sh"}})
	conn := connect(t, endpoint)
	login, err := conn.Login(t.Context())
	must(t, err)
	equal(t, login, transport.Login{Home: box.Home, Root: true, BootID: box.BootID(), System: login.System})
	equal(t, run(t, conn, "greet you"), "hello you\n")
	equal(t, inExtraShell(t, conn, "greet you"), "hello you\n")
}

func TestBecomeIsNotDroppedInSilence(t *testing.T) {
	_, endpoint := newBox(t, testbed.Options{User: "deploy", Sudo: true, SSHD: []string{"ForceCommand sh"}})
	endpoint.Become = true
	fails(t, loginError(t, endpoint), driver.ErrUnreachable, "become cannot run sudo", "ForceCommand")
}

func TestContainersAreToldApart(t *testing.T) {
	network := testbed.NewFleet(t)
	boxes := network.AddMany("box", 2, testbed.Options{User: "deploy", Sudo: true})
	system := func(box *testbed.Host, become bool) string {
		login, err := connect(t, transport.Endpoint{Name: box.Name, SSHConfig: network.SSHConfig, Become: become}).Login(t.Context())
		must(t, err)
		return login.System
	}
	for _, box := range boxes {
		box.Run("hostname same; echo one >/run/boot; mount --bind /run/boot /proc/sys/kernel/random/boot_id")
	}
	first := system(boxes[0], false)
	equal(t, strings.HasPrefix(first, "one same "), true)
	equal(t, system(boxes[0], true), first)
	equal(t, system(boxes[1], false) == first, false)

	// Before Linux 5.14, fdinfo has no inode.
	for _, box := range boxes {
		box.WriteFile("/usr/local/bin/sh", `#!/bin/sh
[ "$1" != -c ] || set -- -c "$(printf %s "$2" | sed 's/ino:/none:/w /tmp/older')"
exec /bin/sh "$@"`)
		box.Run("chmod 755 /usr/local/bin/sh")
	}
	equal(t, system(boxes[1], false) == system(boxes[0], false), false)
	equal(t, len(boxes[0].Lines("/tmp/older")), 1)
}

func TestLoginWithNoShell(t *testing.T) {
	_, endpoint := newBox(t, testbed.Options{SSHD: []string{"ForceCommand echo Please log in as admin"}})
	fails(t, loginError(t, endpoint), driver.ErrUnreachable, "Please log in as admin")
}

func TestLostConnection(t *testing.T) {
	box, endpoint := newBox(t, testbed.Options{})
	conn := connect(t, endpoint)
	run(t, conn, "true")
	ssh := processesNaming(endpoint.SSHConfig)[0]
	box.CutConnections()
	// A process loses its arguments before it closes its pipes.
	testbed.WaitFor(t, "ssh to end", func() bool { return syscall.Kill(ssh, 0) != nil })
	equal(t, run(t, conn, "greet again"), "hello again\n")

	first, second := start(t.Context(), conn, blocked, time.Hour), start(t.Context(), conn, blocked, time.Hour)
	testbed.WaitFor(t, "both requests", func() bool { return len(box.Lines("/root/started")) == 2 })
	box.CutConnections()
	fails(t, <-first, driver.ErrLost)
	fails(t, <-second, driver.ErrLost)
	equal(t, run(t, conn, "wc -l <started"), "2\n")
	equal(t, box.Logins(), 3)
}

func TestTimeoutSparesOtherRequests(t *testing.T) {
	box, endpoint := newBox(t, testbed.Options{})
	conn := connect(t, endpoint)
	other := start(t.Context(), conn, blocked, time.Hour)
	testbed.WaitFor(t, "the request", func() bool { return box.Exists("/root/started") })
	fails(t, <-start(t.Context(), conn, blocked, 50*time.Millisecond), driver.ErrLost)
	run(t, conn, "touch go")
	must(t, <-other)
}

func TestKeepAlivesNoticeADeadLink(t *testing.T) {
	if os.Getenv("CI") == "" {
		t.Skip("it takes 40 s, so it runs only with CI set")
	}
	box, endpoint := newBox(t, testbed.Options{})
	ended := start(t.Context(), connect(t, endpoint), blocked, testbed.Patience)
	testbed.WaitFor(t, "the request", func() bool { return box.Exists("/root/started") })
	box.Unplug()
	fails(t, <-ended, driver.ErrLost, "stopped answering")
}

const controllerVariable = "TRANSPORT_TEST_CONTROLLER"

// actAsController runs two requests that never end.
func actAsController(config string) {
	conn := transport.NewConnections(transport.Config{}).To(transport.Endpoint{Name: "box", SSHConfig: config})
	start(context.Background(), conn, blocked, time.Hour)
	fmt.Println(<-start(context.Background(), conn, blocked, time.Hour))
	os.Exit(1)
}

func TestKilledControllerLeavesNothing(t *testing.T) {
	box, endpoint := newBox(t, testbed.Options{})
	temp, err := os.MkdirTemp("/run", "")
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	controller := exec.CommandContext(t.Context(), self)
	controller.Env = append(os.Environ(), controllerVariable+"="+endpoint.SSHConfig, "TMPDIR="+temp)
	controller.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, controller.Start())
	testbed.WaitFor(t, "both requests", func() bool { return len(box.Lines("/root/started")) == 2 })

	folders, _ := filepath.Glob(temp + "/*")
	equal(t, len(folders), 1)
	info, err := os.Stat(folders[0])
	must(t, err)
	equal(t, info.Mode().Perm(), 0o700)
	clients := processesNaming(endpoint.SSHConfig)
	equal(t, len(clients), 2)
	for _, pid := range clients {
		group, err := syscall.Getpgid(pid)
		must(t, err)
		equal(t, group, pid) // Out of the reach of Ctrl-C.
	}

	must(t, syscall.Kill(-controller.Process.Pid, syscall.SIGKILL))
	_ = controller.Wait()
	testbed.WaitFor(t, "ssh and its folder to go", func() bool {
		_, err := os.Stat(folders[0])
		return err != nil && processesNaming(endpoint.SSHConfig) == nil
	})
}

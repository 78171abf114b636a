package host_test

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/internal/driver/host"
	"github.com/fleetplan/fleetplan/internal/driver/transport"
	"github.com/fleetplan/fleetplan/internal/shell"
	"github.com/fleetplan/fleetplan/internal/test/testbed"
	"github.com/fleetplan/fleetplan/manifest"
)

func commands(r *rig) {
	r.do(run("pwd >where; cat "+ledgerFolder+"/journals/* >seen; cat; echo unreported"), changed)
	r.want("cat where seen", r.dir+"\nahead\n")
	r.do(run("echo out; echo err >&2; exit 3"), driver.Outcome{Changed: true, Failure: "exit status 3", Output: "out\nerr\n"})
	r.do(manifest.Step{Run: &manifest.Command{Args: []string{"sh", "-c", `printf %s "$1" >arg`, "sh", hostile}}}, changed)
	r.want("cat arg", hostile)
	contains(r, r.send(r.attempt(manifest.Step{Run: &manifest.Command{Args: []string{"--no-such-program"}}})).Output, "--no-such-program")
	r.do(run("trap 'kill 0' EXIT; trap '' TERM"), changed)
}

func slowUnless(r *rig) {
	step := run("touch ran")
	step.Unless, step.Timeout = &manifest.Command{Shell: `exec sleep "$LONG"`, Env: map[string]string{"LONG": "600"}}, 200*time.Millisecond
	r.do(step, driver.Outcome{Failure: "unless: timed out after 200ms"})
	r.want("ls", "")
}

func environment(r *rig) {
	step := run(`printf %s "$FLEETPLAN_GROUP|$VALUE|$PATH|$_cwd" >env`)
	step.Run.Env = map[string]string{"VALUE": hostile, "PATH": "/nowhere", "_cwd": "/"}
	r.do(step, changed)
	r.want("cat env", "web|"+hostile+"|/nowhere|/")
	step.Run.Env = map[string]string{"A;touch pwned": ""}
	r.do(step, driver.Outcome{Failure: `env: "A;touch pwned" cannot be a variable's name`})
	step.Run.Env = map[string]string{"A": "\x00"}
	r.do(step, driver.Outcome{Failure: "a name, command or value holds a NUL byte"})
	r.want("ls", "env\n")
}

func cleanStart(r *rig) {
	plain, err := r.connections.To(r.endpoint).Run(r.Context(), transport.Script{Text: "umask", Timeout: time.Minute})
	must(r, err)
	r.do(file("first", ""), changed)
	r.do(run(`umask >umask; env >env; sh -c 'kill -INT $$; echo INT ignored' >signals; sh -c 'kill -PIPE $$; echo PIPE ignored' >>signals
		for fd in 3 4 5 6 7 8 9; do if (true >&$fd) 2>/dev/null; then echo $fd; fi; done >fds`), changed)
	r.want("cat umask", string(plain.Output))
	r.want("cat signals fds; grep -E '^(_[a-z]|fp_)' env || :", "")
}

func output(r *rig) {
	got := r.send(r.attempt(run(`i=0; while [ $i -lt 2000 ]; do i=$((i+1)); echo "line $i of many"; done; printf 'a\0b'; exit 1`))).Output
	if !strings.HasPrefix(got, "line ") || !strings.HasSuffix(got, "line 2000 of many\na b") || len(got) > 8192 || len(got) < 8000 {
		r.Errorf("got %d bytes: %q", len(got), got)
	}
	r.want("grep -rl 'of many' .fleetplan || :", "")
}

// A trim in the middle of a flood may leave a rest that is too small for another, so this floods until one comes at the end.
func flood(r *rig) {
	step := run(`trimmed() { set -- $(stat -L -c '%b %s' /proc/$$/fd/2); used=$(($1 * 512)); [ $used -le $LIMIT ] && [ $2 -gt $LIMIT ]; }
		until head -c 30000000 /dev/zero; until trimmed; do sleep 0.1; done; [ $used -le 1024000 ]; do :; done
		echo; echo last words; exit 1`)
	step.Run.Env, step.Timeout = map[string]string{"LIMIT": strconv.Itoa(8 << 20)}, 2*time.Minute
	r.do(step, driver.Outcome{Changed: true, Failure: "exit status 1", Output: "last words\n"})
}

func timeouts(r *rig) {
	step := run(`sh -c 'sh -c "trap \"\" TERM; echo \$\$ >stubborn; exec sleep 600" & wait' & trap 'echo terminated; exit 0' TERM; echo $$ >started; wait`)
	step.Timeout = 2 * time.Second
	r.holdTimeouts("[ -e cut ] && [ -s stubborn ]")
	apply := r.attempt(step)
	r.startAndCut(apply)
	r.sh("touch cut")
	r.waitGone("stubborn")
	equal(r, r.send(apply), driver.Outcome{Changed: true, Failure: "timed out after 2s", Output: "terminated\n"})
	r.wantJournal("ahead\n")
}

// A server other than OpenSSH's may hang up on the whole process group of a connection that ends.
func hangUp(r *rig) {
	// The signal comes before the watchdog has done anything.
	r.prelude += "\nreal_" + r.function("fp_watchdog") + "\nfp_watchdog() { until [ -s " + shell.Quote(r.dir) + "/started ]; do sleep 0.05; done; real_fp_watchdog; }"
	r.connect()
	step := run(`set -- $(cat /proc/$PPID/stat); kill -HUP "-$5"; echo $$ >started; exec sleep 600`)
	step.Timeout = time.Second
	apply := r.attempt(step)
	_, _ = r.Apply(r.Context(), apply) // The connection is lost.
	r.waitGone("started")
	equal(r, r.send(apply), driver.Outcome{Changed: true, Failure: "timed out after 1s"})
}

func daemons(r *rig) {
	step := run("(" + blocked + "; echo to stdout && echo to stderr >&2 && touch survived) &")
	step.Timeout = time.Second
	r.holdTimeouts("[ -e returned ]")
	r.do(step, changed)
	r.sh("touch returned")
	equal(r, r.read(driver.Read{}).Running, false)
	r.connections.Close()
	r.connect()
	// The first step's timeout is past once a second one's is.
	step.Run.Shell = "exec sleep 600"
	r.do(step, driver.Outcome{Changed: true, Failure: "timed out after 1s"})
	r.sh("touch go")
	r.waitUntil("[ -e survived ]")
}

func secretsStayOutOfSight(r *rig) {
	const search = `grep -rl 'unseen-wor[d]' /proc/[0-9]*/cmdline .fleetplan "${TMPDIR:-/tmp}"/fleetplan.* >>found 2>/dev/null; :`
	step := run(`echo "$SECRET"; ` + search)
	step.Run.Env = map[string]string{"SECRET": "unseen-word"}
	r.do(step, changed)
	step = file("secret", "unseen-word")
	step.File.Validate = search
	r.do(step, changed)
	r.want(search+"; cat found", "")
}

// finish lets a blocked step end, and waits for it.
func (r *rig) finish() {
	r.Helper()
	r.sh("touch go")
	_, err := r.Settle(r.Context(), r.slot)
	must(r, err)
}

func outputOfACutAttempt(r *rig) {
	apply := r.attempt(run(blocked + "; echo still here; exit 7"))
	r.startAndCut(apply)
	r.finish()
	equal(r, r.send(apply), driver.Outcome{Changed: true, Failure: "exit status 7", Output: "still here\n"})
}

// busyListener calls heard when a reply says that the slot is busy.
type busyListener struct {
	transport.Conn
	heard func()
}

func (c busyListener) Run(ctx context.Context, script transport.Script) (transport.Reply, error) {
	reply, err := c.Conn.Run(ctx, script)
	if strings.Contains(string(reply.Output), " busy") {
		c.heard()
	}
	return reply, err
}

// Neither an attempt whose sender gave up waiting nor a late copy of an earlier one runs.
func strayAttempts(r *rig) {
	first := r.attempt(run(blocked + "; echo first >>order"))
	r.startAndCut(first)
	ctx, cancel := context.WithTimeout(r.Context(), testbed.Patience)
	defer cancel()
	// A request that is still on its way may find the slot free, so the sender gives up only after it has been told to wait.
	conn := busyListener{r.connections.To(r.endpoint), func() { time.AfterFunc(500*time.Millisecond, cancel) }}
	if _, err := host.New(conn, r.dir, nil).Apply(ctx, r.attempt(run("echo abandoned >>order"))); err == nil {
		r.Error("a second attempt did not wait")
	}
	r.finish()
	r.do(run("echo second >>order"), changed)
	equal(r, r.send(first), changed)
	r.want("cat order", "first\nsecond\n")
}

func racingCopies(r *rig) {
	var racers sync.WaitGroup
	for range 3 {
		apply := r.attempt(run("mkdir alone && echo ran >>log && rmdir alone"))
		for range 2 {
			racers.Go(func() {
				outcome, err := r.Apply(r.Context(), apply)
				equal(r, []any{outcome, err}, []any{changed, nil})
			})
		}
	}
	racers.Wait()
	r.want("cat log", "ran\nran\nran\n")
}

func killedSupervisor(r *rig) {
	apply := r.attempt(run("echo $PPID >supervisor; " + blocked))
	r.startAndCut(apply)
	r.sh("kill -KILL $(cat supervisor)")
	r.waitGone("supervisor")
	equal(r, r.read(driver.Read{}).Running, true)
	r.finish()
	outcome := r.send(apply)
	equal(r, []bool{outcome.Unknown, outcome.Changed}, []bool{true, true})

	// A living process that has the same ID is not the attempt.
	r.sh("sed -i 's/ [0-9]*:/ 1:/' " + ledgerFolder + "/attempts/*")
	equal(r, r.read(driver.Read{}).Running, false)
	r.want("grep -c . started", "1\n")
}

// recorder keeps a request instead of sending it.
type recorder struct {
	transport.Conn
	text string
}

func (c *recorder) Run(_ context.Context, script transport.Script) (transport.Reply, error) {
	c.text = script.Text
	return transport.Reply{}, driver.ErrLost
}

// cutRequests feeds a shell on this machine.
func cutRequests(r *rig) {
	conn := &recorder{Conn: r.connections.To(r.endpoint)}
	for _, step := range []manifest.Step{run("touch made"), file("made", "text")} {
		_, _ = host.New(conn, r.dir, nil).Apply(r.Context(), r.attempt(step))
		feed := func(length int) {
			sh := exec.Command("sh")
			sh.Stdin = strings.NewReader(host.Prelude + conn.text[:length])
			_ = sh.Run()
		}
		for length := len(conn.text) - 1; length > 0; length -= 1 + (len(conn.text)-length)/2 {
			feed(length)
		}
		r.want("ls -A", "")
		feed(len(conn.text))
		r.want("ls; rm -r \"$PWD\"", "made\n")
	}
}

func (r *rig) probe(script string, extract *manifest.Extract) driver.Answer {
	r.Helper()
	return r.probeWithin(time.Minute, script, extract)
}

func (r *rig) probeWithin(timeout time.Duration, script string, extract *manifest.Extract) driver.Answer {
	r.Helper()
	check := manifest.Check{Run: &manifest.Command{Shell: script}, Timeout: timeout}
	answer, err := r.Probe(r.Context(), driver.Probe{Check: check, Env: driver.Env{"V": "1.10"}, Extract: extract})
	must(r, err)
	return answer
}

func probes(r *rig) {
	r.sh(`mkdir "it's a *dir*"`)
	equal(r, r.probe("echo no >&2\nexit 2", nil), driver.Answer{Asked: "run echo no >&2 …", Said: "exit status 2: no"})
	equal(r, r.probe("pwd", nil), driver.Answer{OK: true, Asked: "run pwd", Said: "exit status 0: " + r.dir})
	equal(r, r.probe("echo warning >&2; echo $V", &manifest.Extract{}).Value, "1.10")
	equal(r, r.probe("echo $V", &manifest.Extract{Regex: "^2"}).OK, false)
	equal(r, r.probe("head -c 5000000 /dev/zero", &manifest.Extract{}).Said, "printed more than 4 MiB")
	r.holdTimeouts("[ -s child ]")
	equal(r, r.probeWithin(time.Second, "sleep 600 & echo $! >child; wait", nil).Said, "timed out after 1s")
	r.waitGone("child")
	r.want("ls -A", "child\n")
}

package transport

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fleetplan/fleetplan/internal/lazyregexp"
)

const (
	// maxDrops is how often a connection that is dropped before authentication is tried again.
	maxDrops = 6

	loginTimeout = 30 * time.Second
	// askpassTimeout leaves a person time to answer.
	askpassTimeout = 2 * time.Minute
)

var (
	isPlainWord = lazyregexp.New(`^[^-\s\x00-\x1f'"\\$;&|<>(){}` + "`" + `][^\s\x00-\x1f'"\\$;&|<>(){}` + "`" + `]*$`).MatchString

	saysDropped = lazyregexp.New(`_exchange_identification: |Connection (closed|reset) by \S+ port`).MatchString
	// A jump host's own failure also ends in a dropped connection.
	saysFinal = lazyregexp.New(`open failed|Permission denied|Host key|Could not resolve|connect to host|authentication failures|not found`).MatchString
	// saysNoSession matches what ssh prints past the server's MaxSessions.
	saysNoSession = lazyregexp.New(`Session open refused`).MatchString
)

// sessionOptions override what in a user's configuration would keep a shell from being driven through pipes.
var sessionOptions = sync.OnceValue(func() []string {
	options := []string{
		"-T", "-x", "-oRemoteCommand=none", "-oClearAllForwardings=yes", "-oTunnel=no",
		"-oPermitLocalCommand=no", "-oControlPersist=no", "-oLogLevel=ERROR",
	}
	// Clients before 8.7 reject these, and passing IgnoreUnknown would displace the user's own.
	newer := []string{"-oSessionType=default", "-oStdinNull=no", "-oForkAfterAuthentication=no"}
	if exec.Command("ssh", append(newer, "-V")...).Run() == nil {
		options = append(options, newer...)
	}
	return options
})

// check refuses what ssh would take for an option, or pass to a ProxyCommand's shell as more than a word.
func (e Endpoint) check() error {
	if !isPlainWord(e.Name) {
		return fmt.Errorf("%q cannot be a host's name", e.Name)
	}
	if e.Address != "" && !isPlainWord(e.Address) {
		return fmt.Errorf("%q cannot be a host's address", e.Address)
	}
	// A backslash separates a Windows domain from its user.
	if e.User != "" && !isPlainWord(strings.ReplaceAll(e.User, `\`, "")) {
		return fmt.Errorf("%q cannot be a user's name", e.User)
	}
	return nil
}

func canAsk() bool { return os.Getenv("SSH_ASKPASS") != "" }

// command returns the arguments that start a shell. The master makes the connection, and others join it.
func (e Endpoint) command(socket string, master bool, g greeting) []string {
	switch {
	case e.Local && e.Become:
		return []string{"sh", "-c", becomeScript}
	case e.Local:
		return []string{"sh"}
	}
	args := append([]string{"ssh", "-S", socket}, sessionOptions()...)
	if master {
		args = append(args, "-oControlMaster=yes", "-oServerAliveInterval=10", "-oServerAliveCountMax=3")
	} else {
		// Turned away by the master, ssh would otherwise make a connection of its own.
		args = append(args, "-oControlMaster=no", "-oProxyCommand=false")
	}
	if !canAsk() {
		args = append(args, "-oBatchMode=yes")
	}
	args = append(args, e.destination()...)
	script := g.command()
	if e.Become {
		script = becomeScript // sudoers may allow sh with no arguments.
	}
	return append(args, "exec sh -c '"+script+"'")
}

// destination returns the arguments that tell ssh which host is meant.
func (e Endpoint) destination() (args []string) {
	if e.SSHConfig != "" {
		args = append(args, "-F", e.SSHConfig)
	}
	if e.Address != "" {
		args = append(args, "-oHostName="+strings.ReplaceAll(e.Address, "%", "%%"))
	}
	if e.User != "" {
		args = append(args, "-l", e.User)
	}
	if e.Port != 0 {
		args = append(args, "-p", strconv.Itoa(e.Port))
	}
	return append(args, "--", e.Name)
}

// startSession starts a shell. The first also makes the connection and learns the login.
func (l *link) startSession(first bool) (*session, error) {
	timeout, script := loginTimeout, ":"
	if first {
		script = loginScript
		if canAsk() {
			timeout = askpassTimeout
		}
	}
	ctx, cancel := context.WithTimeoutCause(l.life, timeout, fmt.Errorf("no shell answered within %s", timeout))
	defer cancel()
	g := newGreeting(script)
	p, err := startProcess(l.janitor, l.endpoint.command(l.socket, first, g))
	if err != nil {
		return nil, err
	}
	s := &session{process: p}
	noise, answer, err := s.greet(ctx, l.all.config.Prelude, g)
	if err != nil {
		return nil, err
	}
	if !first {
		return s, nil
	}
	l.login = parseLogin(noise, answer)
	if _, _, sudoRan := cutSudoNotice(noise); l.endpoint.Become && !sudoRan && !l.login.Root {
		s.stop()
		return nil, errors.New("become cannot run sudo, since the host starts a shell of its own in place of ssh's command; check ForceCommand and the login's start-up files")
	}
	return s, nil
}

// connect returns the link's first shell.
func (l *link) connect() (s *session, err error) {
	if l.endpoint.Local {
		return l.startSession(true)
	}
	if err := l.endpoint.check(); err != nil {
		return nil, err
	}
	if l.janitor, err = l.all.sharedJanitor(); err != nil {
		return nil, err
	}
	for drops := 0; ; drops++ {
		s, err = l.handshake()
		if errors.Is(err, exec.ErrNotFound) {
			return nil, fmt.Errorf("the OpenSSH client must be installed: %w", err)
		}
		if err == nil || drops == maxDrops || !saysDropped(err.Error()) || saysFinal(err.Error()) {
			return s, err
		}
		l.all.handshakes.noteDrop()
		pause := 50 * time.Millisecond << drops
		select {
		case <-time.After(pause + rand.N(pause)):
		case <-l.life.Done():
			return nil, err
		}
	}
}

func (l *link) handshake() (*session, error) {
	end, err := l.all.handshakes.begin(l.life, l.endpoint)
	if err != nil {
		return nil, err
	}
	defer end()
	l.socket = l.janitor.newSocket()
	return l.startSession(true)
}

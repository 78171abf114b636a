package transport

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"
)

// These scripts go through the login shell. They have no single quote, backslash, exclamation mark or newline, so they survive csh and fish.
const (
	// sudoNotice precedes the login's home, which sudo hides.
	sudoNotice   = "fleetplan-sudo-from="
	becomeScript = `echo; printf %s "` + sudoNotice + `$HOME"; echo; exec sudo -n sh 2>&1`
	// loginScript prints a Login. The inodes of the root and the namespaces tell containers apart. From Linux 5.14 on it starts no process.
	loginScript = `_uid= _boot= _name=; ` +
		`{ while read -r _key _real _uid _rest; do case $_key in Uid:) break;; esac; done </proc/self/status; ` +
		`read -r _name </proc/sys/kernel/hostname; read -r _boot </proc/sys/kernel/random/boot_id; } 2>/dev/null; ` +
		`printf %s "$HOME"; echo; echo "${_uid:-$(id -u)}"; echo "$_boot"; ` +
		`{ echo "$_name"; [ -n "$_boot" ] || { uname -n; /usr/sbin/sysctl -n kern.bootsessionuuid || /sbin/sysctl -n kern.boottime; }; ` +
		`for _name in / /proc/self/ns/pid /proc/self/ns/net; do ` +
		`{ while read -r _key _real; do case $_key in ino:) echo "$_real $_name"; continue 2;; esac; done </proc/self/fdinfo/3; } 3<$_name; ` +
		`command ls -diL $_name; done; } 2>/dev/null; unset _key _real _uid _rest _boot _name`
)

// greeting is how a new shell shows that it runs: it prints a script's answer between two markers.
//
// sshd takes no input until a round trip after it has the command, so a greeting is quickest in the
// command. The input has it too, for a shell that was started otherwise: by sudo, by ForceCommand, or here.
type greeting struct{ marker, text string }

func newGreeting(script string) greeting {
	marker := rand.Text()
	bound := "echo; echo " + marker + " 0"
	return greeting{marker, bound + "; " + script + "; " + bound}
}

func (g greeting) command() string { return g.text + "; exec sh -s greeted" }

func (g greeting) input(prelude string) string {
	return "exec 2>&1\n" + prelude + "\n" + `[ "$1" = greeted ] || { ` + g.text + "; }; set --\n"
}

// greet sends a new shell its prelude, skips whatever the login printed, and reads
// the greeting's answer. It stops the process if it fails, or if ctx ends first.
func (s *session) greet(ctx context.Context, prelude string, g greeting) (noise, answer string, err error) {
	keep := context.AfterFunc(ctx, s.stop)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		// The login may print more than a pipe holds before it reads. A failure shows in this reply or the next.
		_, _ = io.WriteString(s.in, g.input(prelude))
	}()
	var replies [2]Reply
	var printed []byte
	for i := 0; i < len(replies) && err == nil; i++ {
		replies[i], err = s.readReply(g.marker)
		printed = replies[i].Output
	}
	if err == nil {
		<-sent // A request must not come in the middle of the prelude.
	}
	if !keep() {
		s.stop()
		return "", "", errors.New(join(context.Cause(ctx).Error(), s.stderr.String()))
	}
	if err != nil {
		defer s.stop()
		if _, said, found := cutSudoNotice(string(printed)); found {
			return "", "", errors.New(join("become needs `sudo -n sh` to work with no password", oneLine(said)))
		}
		return "", "", errors.New(join(s.lastWords(), oneLine(string(printed))))
	}
	s.stderr.reset()
	return string(replies[0].Output), string(replies[1].Output), nil
}

func cutSudoNotice(noise string) (home, rest string, found bool) {
	_, rest, found = strings.Cut(noise, "\n"+sudoNotice)
	home, rest, _ = strings.Cut(rest, "\n")
	return home, rest, found
}

func parseLogin(noise, answer string) Login {
	lines := append(strings.Split(answer, "\n"), "", "")
	login := Login{Home: lines[0], Root: lines[1] == "0", BootID: lines[2], System: strings.Join(strings.Fields(strings.Join(lines[2:], " ")), " ")}
	if home, _, found := cutSudoNotice(noise); found {
		login.Home = home
	}
	return login
}

package shell_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/fleetplan/fleetplan/internal/shell"
)

const hostile = "-a 'b' \"c\"\n$(echo d) `e` \\f * %s é"

// wantPrinted runs a script in each shell that is installed.
func wantPrinted(t *testing.T, script, want string) {
	t.Helper()
	for _, sh := range [][]string{{"sh"}, {"bash"}, {"busybox", "sh"}} {
		if _, err := exec.LookPath(sh[0]); err != nil {
			continue
		}
		cmd := exec.Command(sh[0], sh[1:]...)
		cmd.Stdin = strings.NewReader(script)
		if got, err := cmd.CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("%s: %s printed %q, %v; want %q", sh[0], script, got, err, want)
		}
	}
}

func TestJoinKeepsWords(t *testing.T) {
	words := []string{"", hostile, "~", "a=b", "#", "a{b,c}", "plain"}
	wantPrinted(t, "printf '[%s]' "+shell.Join(words...), "["+strings.Join(words, "][")+"]")
}

func TestPrintKeepsBytes(t *testing.T) {
	var every []byte
	for c := range 256 {
		every = append(every, byte(c), '7', '\\', byte(c))
	}
	for _, data := range []string{"", "--help", hostile, "\\c\n\n", string(every)} {
		wantPrinted(t, shell.Print([]byte(data)), data)
	}
}

func TestReplaceWithVariableKeepsOneWord(t *testing.T) {
	for text, want := range map[string]string{
		`show %s`:                    "[V]",
		`show '%s' "%s"`:             "[V][V]",
		`show --file=%s 'a %s "b"'`:  `[--file=V][a V "b"]`,
		`show "it's %s" \' %s`:       "[it's V]['][V]",
		`show "$( (show %s) ) %s"`:   "[[V] V]",
		"show \"`show %s`\"":         "[[V]]",
		`f() { show %s; }; f other;`: "[V]",
	} {
		script := "show() { printf '[%s]' \"$@\"; }; v=" + shell.Quote(hostile) + "; " + shell.ReplaceWithVariable(text, "%s", "v")
		wantPrinted(t, script, strings.ReplaceAll(want, "V", hostile))
	}
}

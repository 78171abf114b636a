// Package gitcmd is the one place that runs git. It runs no hooks, and never prompts.
package gitcmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

var urlUser = regexp.MustCompile(`://[^/@\s]*@`)

// A hook of another repository would have these set.
var repositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_SHALLOW_FILE",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH",
}

// Git runs commands in one repository.
type Git struct {
	// Where is the option that names the repository: --git-dir=DIR, or -C and DIR.
	Where []string
	// Protocols are those that git may use. With none it reaches no other repository.
	Protocols []string
}

// Output runs a command, and returns what it prints, less the last line break.
func (g Git) Output(ctx context.Context, args ...string) (string, error) {
	var stdout strings.Builder
	if err := g.Pipe(ctx, nil, &stdout, args...); err != nil {
		return "", err
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

// Pipe runs a command between a reader, which may be nil, and a writer.
func (g Git) Pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	fixed := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(g.Where, fixed, args)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(repositoryVariables, name)
	})
	cmd.Env = append(cmd.Env, "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL="+strings.Join(g.Protocols, ":"))
	if len(g.Protocols) == 0 {
		cmd.Env = append(cmd.Env, "GIT_NO_LAZY_FETCH=1")
	} else {
		// An SSH master that outlives git keeps its output open.
		cmd.WaitDelay = time.Second
	}
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	switch err := cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("waiting for git: %w", ctx.Err())
	case stderr.Len() > 0:
		return fmt.Errorf("git: %s", WithoutUser(strings.Join(strings.Fields(stderr.String()), " ")))
	default:
		return fmt.Errorf("running git: %w", err)
	}
}

// WithoutUser hides the user of each URL, where tokens are often put.
func WithoutUser(text string) string { return urlUser.ReplaceAllString(text, "://") }

package review

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/fleetplan/fleetplan/internal/test/need"
	"github.com/fleetplan/fleetplan/internal/ui/view"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

// repo is the files of testdata/orders.txtar, in a folder that is the current one.
type repo struct{ testing.TB }

func newFolder(t testing.TB) repo {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/orders.txtar")
	must(t, err)
	t.Chdir(t.TempDir())
	r := repo{t}
	for _, file := range archive.Files {
		r.write(file.Name, string(file.Data))
	}
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r repo) write(name, text string) {
	r.Helper()
	must(r, os.MkdirAll(filepath.Dir(name), 0o755))
	must(r, os.WriteFile(name, []byte(text), 0o644))
}

// edit replaces texts in the manifest, given in pairs.
func (r repo) edit(pairs ...string) {
	r.Helper()
	data, err := os.ReadFile("manifest.yml")
	must(r, err)
	text := string(data)
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			r.Fatalf("the manifest has no %q", pairs[i])
		}
		text = strings.ReplaceAll(text, pairs[i], pairs[i+1])
	}
	r.write("manifest.yml", text)
}

func (r repo) commit() {
	r.Helper()
	need.Programs(r, "git")
	r.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	script := "git init -q -b main && git add . && git -c user.name=test -c user.email=test@example.com commit -qm base"
	if out, err := exec.Command("sh", "-c", script).CombinedOutput(); err != nil {
		r.Fatalf("%v: %s", err, out)
	}
}

func source(vars ...string) manifest.Source {
	return manifest.Source{Manifest: "manifest.yml", VarsFiles: []string{"vars.yml"}, Vars: vars, AllowMissingSecrets: true}
}

func (r repo) load(vars ...string) *manifest.Deployment {
	r.Helper()
	d, err := manifest.Load(source(vars...))
	must(r, err)
	return d
}

// since compares the files as they are now with base.
func (r repo) since(base *manifest.Deployment, vars ...string) *Diff {
	r.Helper()
	d, err := newDiff(revision{base, planner.Options{}}, revision{r.load(vars...), planner.Options{}})
	must(r, err)
	return d
}

func plain(d *Diff) string { return d.WholeText(view.Style{}) }

// inOrder demands that text holds each part, one after the other.
func inOrder(t testing.TB, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		if !found {
			t.Fatalf("missing, or out of order: %q in\n%.6000s", part, text)
		}
	}
}

package project_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/internal/test/need"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/project"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func shell(t testing.TB, dir, script string) {
	t.Helper()
	need.Programs(t, "git")
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

const commit = "git init -q -b main; git add .; git -c user.name=test -c user.email=test@example.com commit -qm base"

// bumpedTeam is examples/team as a repository, in whose work tree the release has gained a line.
func bumpedTeam(t testing.TB) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../examples/team")); err != nil {
		t.Fatal(err)
	}
	shell(t, dir, commit+`
		file=release/jobs/api/templates/config.json.tmpl
		git show "HEAD:$file" | awk '{ print } /"workers"/ { print "  \"keep_alive\": true," }' >"$file"`)
	return dir
}

func TestAReleaseBumpIsOneCommentWithOneHunk(t *testing.T) {
	review := must(must(project.Open(bumpedTeam(t))).Diff(t.Context(), "main"))
	comment := review.Markdown(30_000)
	if rows := strings.Count(comment, "\n| `"); rows != 12 || strings.Count(comment, "keep_alive") != 1 || !strings.Contains(comment, "all 12 targets") {
		t.Errorf("want 12 rows and the hunk once, got %d rows:\n%s", rows, comment)
	}
	if first, last := strings.Index(comment, "/prod-"), strings.LastIndex(comment, "/dev`"); first < 0 || first > last {
		t.Errorf("the largest fleets do not come first:\n%s", comment)
	}
	for _, change := range review.Changes {
		if !change.Differs || !change.Plan.HasWork() || len(change.Violations)+change.Weakened+change.Deletions > 0 {
			t.Errorf("%s: %+v", change.Target, change)
		}
	}
	if small := review.Markdown(0); len(small) > 2000 || !strings.Contains(small, "| Target |") {
		t.Errorf("the smallest comment has %d bytes:\n%s", len(small), small)
	}
	if text := string(must(json.Marshal(review))); !strings.Contains(text, `"target":"orders/dev"`) {
		t.Errorf("the JSON names no target: %.200s", text)
	}
}

func TestCheckIsPolicyAndPromotion(t *testing.T) {
	t.Setenv("FLEETPLAN_STATE", "")
	dir := bumpedTeam(t)
	p := must(project.Open(filepath.Join(dir, "orders")))
	prod := p.Targets[2]
	if prod.Name != "orders/prod-eu" || prod.Requires != "orders/staging" || !strings.HasPrefix(prod.State, dir) {
		t.Fatalf("the third target is %+v", prod)
	}
	prod.Source.SkipSecrets, prod.Source.AllowMissingSecrets = true, true
	var broken []string
	for _, v := range must(p.Check(t.Context(), prod.Name, must(manifest.Load(prod.Source)), executor.Options{SkipDrain: true})) {
		broken = append(broken, v.Rule)
	}
	if got := strings.Join(broken, " "); got != "prod-is-drained requires" {
		t.Errorf("the broken rules are %q", got)
	}
}

// BenchmarkReviewOfTwelveTargets is all of diff --all --format markdown, git included, but for the start of the process.
func BenchmarkReviewOfTwelveTargets(b *testing.B) {
	dir := bumpedTeam(b)
	for b.Loop() {
		must(must(project.Open(dir)).Diff(b.Context(), "main")).Markdown(30_000)
	}
}

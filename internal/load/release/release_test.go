package release

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fleetplan/fleetplan/internal/test/need"
)

const jobFile = "jobs/app/job.yml"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

// origin makes a repository with the tags v1 (annotated) and v2, and returns its folder and their commits.
func origin(t *testing.T) (dir, first, second string) {
	t.Helper()
	need.Programs(t, "git")
	config := filepath.Join(t.TempDir(), "gitconfig")
	write(t, config, "[user]\nname = Test\nemail = test@example.com\n[core]\nautocrlf = true\n")
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("FLEETPLAN_CACHE", t.TempDir())
	dir = t.TempDir()
	git := func(args ...string) string {
		out, err := repository(filepath.Join(dir, ".git")).git(t.Context(), append([]string{"-C", dir, "--work-tree=."}, args...)...)
		must(t, err)
		return out
	}
	commit := func(text string) string {
		write(t, filepath.Join(dir, jobFile), text)
		git("add", ".")
		git("commit", "-m", text)
		return git("rev-parse", "HEAD")
	}
	git("init", "--initial-branch=main")
	write(t, filepath.Join(dir, ".gitattributes"), "*.yml text eol=crlf\n")
	first = commit("one\n")
	git("tag", "-a", "-m", "first", "v1")
	second = commit("two\n")
	git("tag", "v2")
	commit("three\n")
	return dir, first, second
}

func expectRelease(t *testing.T, spec Spec, commit, text string) {
	t.Helper()
	r, err := Resolve(t.Context(), spec, nil)
	if err != nil {
		t.Errorf("%+v: %v", spec, err)
		return
	}
	if data, err := r.ReadFile(jobFile); r.Commit != commit || string(data) != text {
		t.Errorf("%+v: commit %s has %q (%v), want %s with %q", spec, r.Commit, data, err, commit, text)
	}
}

func TestTagsAndCommitsAreFetchedOnce(t *testing.T) {
	dir, first, second := origin(t)
	// As in a hook of some other repository.
	t.Setenv("GIT_INDEX_FILE", filepath.Join(dir, "absent", "index"))
	resolveAll := func() {
		url := "git+file://" + dir
		expectRelease(t, Spec{URL: url, Version: "v1"}, first, "one\n")
		expectRelease(t, Spec{URL: url, Version: second}, second, "two\n")
		expectRelease(t, Spec{URL: url, Version: first[:8]}, first, "one\n")
		expectRelease(t, Spec{URL: "git+" + filepath.Base(dir), Dir: filepath.Dir(dir), Version: "v2"}, second, "two\n")
	}
	resolveAll()
	must(t, os.RemoveAll(dir))
	t.Setenv("PATH", "")
	resolveAll()
}

func TestRunsShareTheCache(t *testing.T) {
	dir, first, _ := origin(t)
	var runs sync.WaitGroup
	for range 6 {
		runs.Go(func() { expectRelease(t, Spec{URL: "git+" + dir, Version: "v1"}, first, "one\n") })
	}
	runs.Wait()
	if left, _ := filepath.Glob(filepath.Join(os.Getenv("FLEETPLAN_CACHE"), cacheFormat, "*", "*")); len(left) != 2 {
		t.Errorf("want one commit and one version, got %v", left)
	}
}

func TestBadSpecs(t *testing.T) {
	dir, _, _ := origin(t)
	url := "git+file://" + dir
	for spec, want := range map[Spec]string{
		{}:                                                  "give either path or url",
		{Path: "absent", Dir: dir}:                          "no such file",
		{URL: "file://" + dir, Version: "v1"}:               "url must be git+",
		{URL: url}:                                          "needs a version",
		{URL: url, Version: "main"}:                         `has no tag or commit "main"`,
		{URL: url, Version: "v"}:                            `has no tag or commit "v"`,
		{URL: url, Version: "abcdef12"}:                     `has no tag or commit "abcdef12"`,
		{URL: url + "/absent", Version: "v1"}:               "it is not cached, and fetching failed",
		{URL: url, Version: "--upload-pack=x"}:              "is not the name of a tag",
		{URL: url, Version: "v1:refs/heads/x"}:              "is not the name of a tag",
		{URL: "git+--upload-pack=x", Version: "v1"}:         "cannot start with a dash",
		{URL: "git+ext::true", Version: "v1"}:               "url must use one of",
		{URL: "git+file://u:hunter2@" + dir, Version: "v1"}: "url holds a password",
	} {
		if _, err := Resolve(t.Context(), spec, nil); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want %s", spec, err, want)
		}
	}
}

func TestFilesStayInsideTheRelease(t *testing.T) {
	top := t.TempDir()
	outside := filepath.Join(top, "outside")
	write(t, outside, "private")
	write(t, filepath.Join(top, "release", jobFile), "job")
	for name, target := range map[string]string{"inner": jobFile, "up": "../outside", "absolute": outside, "folder": ".."} {
		must(t, os.Symlink(target, filepath.Join(top, "release", name)))
	}
	r, err := Resolve(t.Context(), Spec{Name: "base", Path: "release", Dir: top}, nil)
	must(t, err)
	for _, name := range []string{"inner", "jobs/app/../app/job.yml"} {
		if data, err := r.ReadFile(name); string(data) != "job" {
			t.Errorf("%s: %q, %v", name, data, err)
		}
	}
	for _, name := range []string{"../outside", outside, "jobs/../../outside", "up", "absolute", "folder/outside"} {
		if _, err := r.ReadFile(name); !strings.Contains(fmt.Sprint(err), "escapes") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := r.ReadFile("jobs/web/job.yml"); !errors.Is(err, fs.ErrNotExist) || !slices.Equal(r.Jobs(), []string{"app"}) {
		t.Errorf("a missing job gave %v, among %v", err, r.Jobs())
	}
}

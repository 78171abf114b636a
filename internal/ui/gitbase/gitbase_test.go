package gitbase

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleetplan/fleetplan/internal/test/need"
)

// open commits what the first script makes, and then runs the second.
func open(t *testing.T, before, after string) *Commit {
	t.Helper()
	need.Programs(t, "git")
	t.Chdir(t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	script := "git init -q; " + before + "; git add .; git -c user.name=test -c user.email=test@example.com commit -qm base; " + after
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	commit, err := Open(t.Context(), "manifest.yml", "HEAD")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { commit.Close() })
	return commit
}

// read returns a file's content, or else the error's text.
func read(t *testing.T, commit *Commit, name string) string {
	t.Helper()
	path, _, err := commit.Find(t.Context(), name)
	if err != nil {
		return err.Error()
	}
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

func TestNamesAreFollowedByTheCommitsOwnSymlinks(t *testing.T) {
	commit := open(t,
		`mkdir -p a/deep b; echo old >a/f; echo other >b/f; echo odd >'a/-x *é'; ln -s a/deep link; ln -s "$PWD/a/f" absolute; ln -s loop loop`,
		`echo new >a/f; rm link; ln -s b link`)
	for name, want := range map[string]string{
		"a/f": "old", "link/../f": "old", "absolute": "old", filepath.Join(commit.root, "a/f"): "old", "a/-x *é": "odd",
		"link/f": "", "a/f/below": "", "loop": "loop: too many levels of symlinks",
	} {
		if got := read(t, commit, name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	err := filepath.WalkDir(commit.temp, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); string(data) == "other\n" {
			t.Errorf("%s was copied, and nobody asked for it", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestLargeFilesAreFoundWithoutLFS(t *testing.T) {
	commit := open(t,
		`sum() { echo "$1" | sha256sum | cut -c1-64; }
		for f in same stored lacking; do printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 5\n' "$(sum $f)" >$f; done`,
		`echo same >same; echo new | tee stored >lacking
		dir=.git/lfs/objects/$(sum stored | sed -E 's|(..)(..).*|\1/\2|'); mkdir -p "$dir"; echo stored >"$dir/$(sum stored)"`)
	for name, want := range map[string]string{"same": "same", "stored": "stored", "lacking": "lacking is in Git LFS"} {
		if got := read(t, commit, name); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestAPartialCloneDoesNotFetch(t *testing.T) {
	open(t, "echo old >f", `git config uploadpack.allowFilter true; git clone -q --no-checkout --filter=blob:none "file://$PWD" partial`)
	commit, err := Open(t.Context(), "partial/f", "HEAD")
	if err != nil {
		t.Fatal(err)
	}
	defer commit.Close()
	if got := read(t, commit, "partial/f"); !strings.Contains(got, "partial clone") {
		t.Errorf("got %q", got)
	}
}

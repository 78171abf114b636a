package manifest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// inFolder makes the current folder a new one that holds files in txtar form. Text before the first file is m.yml.
func inFolder(t testing.TB, files string) {
	t.Helper()
	t.Chdir(t.TempDir())
	parsed := txtar.Parse([]byte(strings.TrimPrefix(files, "\n")))
	write(t, "m.yml", string(parsed.Comment))
	for _, file := range parsed.Files {
		write(t, file.Name, string(file.Data))
	}
}

func write(t testing.TB, name, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(name), 0o755))
	check(t, os.WriteFile(name, []byte(content), 0o644))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// here names m.yml, and ops.yml if there is one.
func here(vars ...string) Source {
	source := Source{Manifest: "m.yml", Vars: vars}
	if _, err := os.Stat("ops.yml"); err == nil {
		source.OpsFiles = []string{"ops.yml"}
	}
	return source
}

func mustLoad(t testing.TB, source Source) *Deployment {
	t.Helper()
	d, err := Load(source)
	check(t, err)
	return d
}

func loadFiles(t testing.TB, files string, vars ...string) *Deployment {
	t.Helper()
	inFolder(t, files)
	return mustLoad(t, here(vars...))
}

// firstJobs renders the first job of each instance of the last group.
func firstJobs(t testing.TB, d *Deployment, reveal bool) []Job {
	t.Helper()
	r := d.Renderer(nil)
	var first []Job
	for _, instance := range r.Instances(d.Groups[len(d.Groups)-1]) {
		jobs, err := r.Jobs(instance)
		if reveal {
			jobs, err = r.Reveal(instance, "/home/"+instance.Host.Name)
		}
		check(t, err)
		first = append(first, jobs[0])
	}
	return first
}

func content(job Job, step int) string { return string(job.Steps[step].File.Content) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

// wantLines checks that text has exactly one line for each pattern, which matches from the line's start.
func wantLines(t testing.TB, text string, patterns ...string) {
	t.Helper()
	lines := strings.Split(text, "\n")
	for i, pattern := range patterns {
		if len(lines) != len(patterns) || !regexp.MustCompile("^"+pattern).MatchString(lines[i]) {
			t.Fatalf("got:\n%s\nwant:\n%s", text, strings.Join(patterns, "\n"))
		}
	}
}

// withJob is a manifest whose job, from line 7 on, is the given YAML.
func withJob(job string) string {
	job, files, _ := strings.Cut(strings.TrimPrefix(job, "\n"), "\n-- ")
	if files != "" {
		files = "-- " + files
	}
	return "name: shop\ninstance_groups:\n- name: web\n  hosts: [web1, web2]\n  jobs:\n  - name: app\n    " +
		strings.ReplaceAll(job, "\n", "\n    ") + "\n" + files
}

package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// exported prints a stored deployment, and leaves that text as m.yml in a new, empty folder.
func exported(t *testing.T, d *Deployment) string {
	t.Helper()
	text, err := reopen(t, d, Source{}).Portable()
	check(t, err)
	t.Chdir(t.TempDir())
	write(t, "m.yml", string(text))
	return string(text)
}

func TestPortableIsTheSameRevision(t *testing.T) {
	inFolder(t, withJob(`
properties: {motto: ((motto)), dsn: "db://((port)):((db_password))", nested: ((nested))}
drain: ((drain))
steps:
- template: {src: a.tmpl, dest: a}
- template: {content: "{{ .Deployment }} ((motto)) {{ add 1 ((port)) }} ((db_password))", dest: "b((motto))"}
- template: {content: ((motto)), dest: c}
- file: {src: binary, dest: d}
- file: {src: crlf, dest: e}
- file: {src: empty, dest: f}
- {run: "echo $((n-1)) ((port)) '{{.State}}'", env: {run: ((motto))}}
- run: [echo, ((motto))]
-- a.tmpl --
  {{ toJson .Properties }} $((n)) ((db_password)) ((unset))	

-- vars.yml --
motto: "{{ .Deployment }} ((db_password)) ((nothing))"
nested: {list: ["((port))", "{{"]}
drain: [{run: "echo '{{.State}} ((port))'"}]
port: 8080
`))
	write(t, "binary", "\xff\x00((a))")
	write(t, "crlf", "\ufeffa\r\n\r\n")
	write(t, "empty", "")
	source := here("db_password=pl4nted")
	source.VarsFiles = []string{"vars.yml"}
	d := mustLoad(t, source)
	text := exported(t, d)
	check(t, os.RemoveAll(d.folder))
	if strings.Contains(text, "pl4nted") {
		t.Errorf("it holds a secret:\n%s", text)
	}
	again := mustLoad(t, here("db_password=pl4nted"))
	sameRendering(t, again, d)
	equal(t, "the warnings", len(again.Warnings), 0)

	exported(t, again)
	sameRendering(t, mustLoad(t, here("db_password=pl4nted")), d)
}

func TestPortableHoldsEveryKey(t *testing.T) {
	files, err := os.ReadFile("testdata/everything.txtar")
	check(t, err)
	inFolder(t, string(files))
	source := here()
	source.AllowMissingSecrets = true
	d := mustLoad(t, source)
	exported(t, d)
	equal(t, "the revision", mustLoad(t, source).Revision, d.Revision)
}

func TestPortableKeepsFolders(t *testing.T) {
	inFolder(t, `
name: shop
releases: [{name: r, path: r}]
cloud: {provider: local}
connection: {type: local, dir: "hosts/{{ .Instance.Name }}"}
before: [{name: a, run: ./migrate}]
instance_groups:
- {name: made, instances: 1}
- name: web
  hosts: [a]
  jobs: [{name: lib, release: r}]
-- r/jobs/lib/job.yml --
steps:
- {run: ./notify, run_on: controller}
- artifact: {src: build, dest: builds}
-- r/jobs/lib/build --
-- env/ops.yml --
- {type: replace, path: "/before/0/unless?", value: [./migrated]}
`)
	d := mustLoad(t, Source{Manifest: "m.yml", OpsFiles: []string{"env/ops.yml"}})
	exported(t, d)
	again := mustLoad(t, here())
	sameRendering(t, again, d)
	r := again.Renderer(nil)
	connection, err := r.Connection(r.Instances(again.Groups[1])[0])
	check(t, err)
	steps := again.Groups[1].Jobs[0].Steps
	for want, got := range map[string]string{
		".": again.Before[0].Run.Folder, "env": again.Before[0].Unless.Folder, "r/jobs/lib": steps[0].Run.Folder,
		"r/jobs/lib/build": steps[1].Artifact.Path, "hosts/a": connection.Dir, ".fleetplan-cloud": again.Groups[0].Machines.Cloud.Dir,
	} {
		equal(t, "the path", got, filepath.Join(d.folder, want))
	}
}

func TestPortableCanBeEdited(t *testing.T) {
	text := exported(t, loadFiles(t, stable, "db_password=a"))
	write(t, "m.yml", strings.Replace(text, "{{ .Instance.Name }}", "port {{ .Properties.port }}", 1))
	equal(t, "the file", content(firstJobs(t, mustLoad(t, here("db_password=b")), true)[0], 0), "port 80\ndb://b\n")
}

func TestBadFilesAndFolders(t *testing.T) {
	refuses(t,
		bad("files as a list", twoHosts+"files: [a]\n", `m.yml:5: files must be a map`),
		bad("bad base64", twoHosts+"files: {a: {base64: '!'}}\n", `m.yml:5: a: illegal base64`),
		bad("folder as a list", twoHosts+"folder: [a]\n", `m.yml:5: folder must be a string`),
		bad("folder meant as dir", twoHosts+"connection: {folder: /srv}\n", `m.yml:5: folder takes a name only at the top level`),
		bad("job of an inlined release", withJob("release: r")+"releases: [{name: r, inlined: true}]\n", `m.yml:7: release "r" is inlined`),
		bad("folder in a release", "releases: [{name: r, path: r}]\n"+withJob("release: r\n-- r/jobs/app/job.yml --\nsteps: [{run: a, folder: {run: /}}]"),
			`r/jobs/app/job.yml:1: folder cannot stand in a release`),
	)
}

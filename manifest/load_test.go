package manifest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/internal/diag"
	"github.com/fleetplan/fleetplan/internal/test/need"
)

func TestSectionsOverrideFieldByField(t *testing.T) {
	d := loadFiles(t, `
name: shop
connection: {user: deploy, become: true, port: 22}
update: {max_in_flight: [1, 10%], canary_watch_time: 5000-3m, window: sliding}
instance_groups:
- name: web
  connection: {port: 2222}
  update: {canaries: 2, window: batch}
  hosts: ["web[9:10]", {name: web1, address: 192.0.2.1, az: z1, index: 7, labels: {rack: 04}, connection: {become: false}}]
`)
	g := d.Groups[0]
	equal(t, "hosts", asJSON(t, g.Hosts), `[`+
		`{"name":"web1","address":"192.0.2.1","az":"z1","labels":{"rack":"04"},"index":7,"connection":{"user":"deploy","port":2222}},`+
		`{"name":"web9","connection":{"become":true,"user":"deploy","port":2222}},`+
		`{"name":"web10","connection":{"become":true,"user":"deploy","port":2222}}]`)
	equal(t, "update", fmt.Sprint(g.Update), "{2 [1 10%] false {5s 3m0s false} {0s 5m0s false} 0s 0s 0s 0 0 true false false <nil>}")
}

func TestKeysInsideOrBesideTheirKind(t *testing.T) {
	const start = twoHosts + "  jobs: [{name: a, live_version: %s}]\n  pools: [%s]\n"
	inside := loadFiles(t, fmt.Sprintf(start,
		`{http: {url: "http://a/", header: V, regex: x, expect: e, timeout: 1s}}`,
		`{haproxy: {socket: /s, backend: b, server: "{{ .Instance.Index }}", drain_timeout: 9s}}`))
	beside := loadFiles(t, fmt.Sprintf(start,
		`{http: {url: "http://a/"}, header: V, regex: x, expect: e, timeout: 1s}`,
		`{haproxy: {socket: /s, backend: b}, server: "{{ .Instance.Index }}", drain_timeout: 9s}`))
	equal(t, "the revision", inside.Revision, beside.Revision)
	live, pool := inside.Groups[0].Jobs[0].LiveVersion, inside.Groups[0].Pools[0]
	equal(t, "live_version", fmt.Sprint(live.Extract, " ", live.Expect, " ", live.Timeout), "{V  x} e 1s")
	equal(t, "drain_timeout", pool.DrainTimeout, 9*time.Second)
	equal(t, "enable_timeout", pool.EnableTimeout, time.Minute)
}

func TestStepDefaults(t *testing.T) {
	d := loadFiles(t, withJob(`
version: 1.10/rc
steps:
- artifact: {src: app.bin, dest: /opt/app/}
- artifact: {url: "https://example.com/app-{{ .Job.Version | replace \"/\" \"-\" }}.tar.gz?a=b", sha256: `+strings.Repeat("AB", 32)+`, dest: b}
- file: {dest: a, content: b, mode: 644}
- run: echo $((n-1)) '{{.State}}'
- reboot: {timeout: 1m}
-- app.bin --
build
`))
	steps := firstJobs(t, d, false)[0].Steps
	local, remote := steps[0].Artifact, steps[1].Artifact
	equal(t, "the folder", local.Folder, fmt.Sprintf("1.10_rc-%.6x", sha256.Sum256([]byte("build\n"))))
	equal(t, "the local one", fmt.Sprintln(local.Link, local.Keep, local.Unpack, filepath.IsAbs(local.Path)), "/opt/app/current 3 false true\n")
	equal(t, "the remote one", fmt.Sprintln(remote.Name, remote.Folder, remote.Unpack), "app-1.10-rc.tar.gz 1.10_rc-abababababab true\n")
	equal(t, "the mode", steps[2].File.Mode, "0644")
	equal(t, "the name", steps[2].Name, "file a")
	equal(t, "the shell string", steps[3].Run.Shell, "echo $((n-1)) '{{.State}}'")
	equal(t, "the timeouts", fmt.Sprint(steps[3].Timeout, steps[4].Timeout), "10m0s 1m0s")
}

func TestFileNamesAreRelativeToTheirFile(t *testing.T) {
	inFolder(t, withJob("steps: []\n")+`
-- env/ops.yml --
- {type: replace, path: /instance_groups/0/jobs/0/steps/-, value: {file: {src: a, dest: a}}}
- {type: replace, path: /instance_groups/0/jobs/0/steps/-, value: {run: ./x, run_on: controller}}
- {type: replace, path: "/connection?", value: {type: local, dir: "hosts/{{ .Instance.Name }}"}}
- {type: replace, path: "/instance_groups/0/pools?", value: [{haproxy: {socket: admin.sock, backend: b}}]}
-- a --
wrong
-- env/a --
right
`)
	loaded := mustLoad(t, Source{Manifest: "m.yml", OpsFiles: []string{"env/ops.yml"}})
	env, err := filepath.Abs("env")
	check(t, err)
	t.Chdir(t.TempDir())
	for _, d := range []*Deployment{loaded, reopen(t, loaded, Source{})} {
		job, r := firstJobs(t, d, false)[0], d.Renderer(nil)
		equal(t, "the content", content(job, 0), "right\n")
		equal(t, "the command's folder", job.Steps[1].Run.Folder, env)
		connection, err := r.Connection(r.Instances(d.Groups[0])[0])
		check(t, err)
		equal(t, "the dir", connection.Dir, env+"/hosts/web1")
		pool, err := r.Pool(d.Groups[0].Pools[0])
		check(t, err)
		equal(t, "the socket", pool.HAProxy.Socket, env+"/admin.sock")
	}
}

func TestWarnings(t *testing.T) {
	d := loadFiles(t, twoHosts+`  vm_type: small
  pools: [{command: {drain: a, enable: b}}]
  jobs: [{name: a, provides: {}, x-note: 1}]
stemcells: []
`, "spare=1")
	wantLines(t, diag.List(d.Warnings).Err().Error(),
		`-v spare: variable "spare" is not used`, `m.yml:6: this pool has no members`, `m.yml:7: .*no effect: provides, stemcells, vm_type$`)
}

func TestMissingSSHConfig(t *testing.T) {
	d := loadFiles(t, twoHosts+"  connection: {ssh_config: here}\nconnection: {ssh_config: gone}\n-- here --\n")
	wantLines(t, diag.List(d.Warnings).Err().Error(), `m.yml:6: ssh_config names /.*/gone, which does not exist`)
}

func TestUnknownTypeOfAVariable(t *testing.T) {
	d := loadFiles(t, twoHosts+"variables:\n- {name: db, type: pasword}\n- {name: workers, type: integer, default: x}\n", "db=a")
	wantLines(t, diag.List(d.Warnings).Err().Error(),
		`m.yml:6: variable "db" has the unknown type "pasword".*did you mean "password"`, `m.yml:7: variable "workers" has the unknown type "integer"`)
}

func TestInventories(t *testing.T) {
	d := loadFiles(t, `
name: shop
connection: {user: deploy}
instance_groups:
- {name: web, inventory: {file: hosts.ini}, instances: 2}
- {name: db, inventory: {run: sh list.sh}}
- {name: cache, inventory: {run: sh list.sh, group: db}, jobs: [{name: a}]}
-- hosts.ini --
[web]
web10 ansible_port=2222 rack=r1
web9 ansible_host=192.0.2.9 ansible_user=root
-- list.sh --
echo asked >>log
echo '{"db": ["db1"]}'
`)
	equal(t, "the file's hosts", asJSON(t, d.Groups[0].Hosts), `[{"name":"web9","address":"192.0.2.9","connection":{"user":"root"}},`+
		`{"name":"web10","labels":{"rack":"r1"},"connection":{"user":"deploy","port":2222}}]`)
	equal(t, "the command's host", d.Groups[2].Hosts[0].Name, "db1")
	check(t, os.Remove("hosts.ini"))
	sameRendering(t, reopen(t, d, Source{}), d)
	log, err := os.ReadFile("log")
	check(t, err)
	equal(t, "the command's log", string(log), "asked\n")
}

func TestBadInventories(t *testing.T) {
	group := func(inventory string) string {
		return "name: shop\ninstance_groups:\n- name: web\n  inventory: " + inventory + "\n"
	}
	refuses(t,
		bad("missing", group("{file: gone.ini}"), `m.yml:4: .*gone.ini`),
		bad("empty", group("{file: a.ini}")+"-- a.ini --\n", `a.ini:1: .*no hosts`),
		bad("wrong group", group("{file: a.ini}")+"-- a.ini --\n[wbe]\na\n", `m.yml:4: .*wbe`),
		bad("unsafe address", group("{file: a.ini}")+"-- a.ini --\n[web]\na ansible_host=-x\n", `a.ini:2: .*-x`),
		bad("silent command", group("{run: 'true'}"), `m.yml:4: `),
		bad("failing command", group("{run: 'echo no pl4nted >&2; exit 3'}"), `m.yml:4: .*exit status 3: "no \(\(token\)\)"`).with("token=pl4nted"),
	)
}

const releasedJob = `-- r/jobs/app/job.yml --
version: 1
properties:
  db.host: {type: string, description: The database}
  db.port: {type: int, default: 5432}
  tag: {type: string, default: 1.10}
  extra: {default: null}
steps:
- template: {src: conf, dest: conf}
-- r/jobs/app/conf --
{{ .Job.Version }} {{ toJson .Properties }}
`

func withRelease(job, files string) string {
	return withJob("release: r\n"+job) + "releases: [{name: r, path: r}]\n" + files
}

func TestReleases(t *testing.T) {
	d := loadFiles(t, withRelease("version: 2\nproperties: {db: {host: ((password))}}", releasedJob), "password=pl4nted")
	equal(t, "the file", content(firstJobs(t, d, true)[0], 0), `2 {"db":{"host":"pl4nted","port":5432},"extra":null,"tag":"1.10"}`+"\n")
	check(t, os.RemoveAll("r"))
	sameRendering(t, reopen(t, d, here("password=pl4nted")), d)
}

func TestReleaseFromGit(t *testing.T) {
	need.Programs(t, "git")
	inFolder(t, strings.Replace(withRelease("properties: {db: {host: a}}", releasedJob), "path: r", "url: git+r, version: v1", 1))
	git := exec.Command("sh", "-ec", "cd r; git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a; git tag v1; git rev-parse HEAD")
	git.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	commit, err := git.Output()
	check(t, err)
	t.Setenv("FLEETPLAN_CACHE", t.TempDir())
	d := mustLoad(t, here())
	equal(t, "the release", d.Releases[0], Release{Name: "r", Version: "v1", Commit: strings.TrimSpace(string(commit))})
	t.Setenv("FLEETPLAN_CACHE", t.TempDir())
	sameRendering(t, mustLoad(t, here()), d)
	sameRendering(t, reopen(t, d, Source{}), d)
}

func TestBadReleases(t *testing.T) {
	job := func(yaml string) string { return withRelease("", "-- r/jobs/app/job.yml --\n"+yaml+"\n") }
	refuses(t,
		bad("undeclared property", withRelease("properties: {db: {hots: a}}", releasedJob), `m.yml:8: .*no property "db.hots"; did you mean "db.host"`),
		bad("required property", withRelease("", releasedJob), `m.yml:6: job "app" needs the property "db.host" \(The database\)`),
		bad("wrong type", withRelease("properties: {db: {host: a, port: x}}", releasedJob), `m.yml:8: property "db.port" must be a whole number`),
		bad("unknown release", withJob("release: r"), `m.yml:7: no release named "r"`),
		bad("missing folder", withRelease("", ""), `m.yml:9: release "r"`),
		bad("unknown job", withRelease("", "-- r/jobs/api/job.yml --\n"), `m.yml:6: .*did you mean "api"`),
		bad("misspelt key", job("step: []"), `r/jobs/app/job.yml:1: .*did you mean "steps"`),
		bad("path that escapes", job("steps: [{file: {src: ../../../m.yml, dest: a}}]"), `r/jobs/app/job.yml:1: .*escapes`),
		bad("absolute path", job("steps: [{file: {src: /dev/null, dest: a}}]"), `r/jobs/app/job.yml:1: .*escapes`),
		bad("artifact that escapes", job("steps: [{artifact: {src: ((src)), dest: a}}]"), `r/jobs/app/job.yml:1: .*escapes`).with("src=../../../m.yml"),
	)
	t.Run("link that escapes", func(t *testing.T) {
		inFolder(t, job("steps: [{file: {src: link, dest: a}}]"))
		check(t, os.Symlink("../../../m.yml", "r/jobs/app/link"))
		wantRefusal(t, here(), `r/jobs/app/job.yml:1: .*escapes`)
	})
}

func TestGeneratedSecretsAreSavedOnlyWhenAsked(t *testing.T) {
	inFolder(t, withJob("steps: [{file: {dest: a, content: ((pin))}}]")+"variables: [{name: pin, type: password}]\n")
	source := Source{Manifest: "m.yml", VarsStore: "creds.yml", Generate: true}
	first := mustLoad(t, source)
	equal(t, "what was generated", fmt.Sprint(first.Generated()), "[pin]")
	if _, err := os.Stat("creds.yml"); err == nil {
		t.Error("Load wrote the store")
	}
	check(t, first.SaveGenerated())
	pin := content(firstJobs(t, first, true)[0], 0)
	equal(t, "the stored secret", content(firstJobs(t, mustLoad(t, source), true)[0], 0), pin)

	source.Rotate = []string{"pin"}
	rotated := mustLoad(t, source)
	if content(firstJobs(t, rotated, true)[0], 0) == pin || len(rotated.Generated()) > 0 {
		t.Errorf("the secret is unchanged, or counts as lost: %v", rotated.Generated())
	}
}

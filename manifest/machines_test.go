package manifest

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// stockBOSH has the keys of a manifest that was written for a BOSH director.
const stockBOSH = `
name: zookeeper
releases:
- {name: zookeeper, version: 0.0.10, url: "https://example.com/zookeeper.tgz", sha1: abc}
stemcells: [{alias: default, os: ubuntu-jammy, version: latest}]
update: {canaries: 2, max_in_flight: 1, canary_watch_time: 5000-60000, update_watch_time: 5000-60000}
instance_groups:
- name: zookeeper
  azs: [z1, z2, z3]
  instances: 5
  jobs:
  - {name: zookeeper, release: zookeeper, provides: {conn: {shared: true}}, properties: {}}
  - {name: status, release: zookeeper, properties: {}}
  vm_type: default
  stemcell: default
  persistent_disk: 10240
  networks: [{name: default, default: [dns, gateway]}]
  migrated_from: [{name: zk, az: z1}, {name: zookeeper}]
- name: smoke-tests
  azs: [z1]
  lifecycle: errand
  instances: 1
  jobs: [{name: smoke-tests, release: zookeeper, properties: {}}]
  vm_type: default
  stemcell: default
  networks: [{name: default}]
-- ops.yml --
- {type: replace, path: /releases/name=zookeeper, value: {name: zookeeper, path: r}}
- type: replace
  path: /cloud?
  value:
    provider: local
    vm_types: [{name: default, cloud_properties: {ram: 2, x-kept: null}}]
-- r/jobs/zookeeper/job.yml --
steps: [{run: a}]
-- r/jobs/status/job.yml --
lifecycle: errand
-- r/jobs/smoke-tests/job.yml --
steps: [{run: a}]
`

func TestStockBOSHManifest(t *testing.T) {
	loaded := loadFiles(t, stockBOSH)
	wantLines(t, fmt.Sprint(loaded.Warnings), `.*no effect: az, default, provides, stemcell, stemcells]$`)
	for _, d := range []*Deployment{loaded, reopen(t, loaded, Source{})} {
		g, m := d.Groups[0], d.Groups[0].Machines
		var hosts []string
		for _, h := range g.Hosts {
			hosts = append(hosts, fmt.Sprintf("%s %d %s %t", h.Name, *h.Index, h.AZ, h.Pending))
		}
		equal(t, "the hosts", strings.Join(hosts, ", "), "0 0 z1 true, 1 1 z2 true, 2 2 z3 true, 3 3 z1 true, 4 4 z2 true")
		equal(t, "the machines", fmt.Sprintf("%s %d %s %s", m.VMType.Properties, m.DiskMB, m.Networks[0].Name, m.Cloud.Timeout),
			`{"ram":2,"x-kept":null} 10240 default 15m0s`)
		equal(t, "the cloud's dir", m.Cloud.Dir, filepath.Join(d.folder, ".fleetplan-cloud"))
		equal(t, "the former names", fmt.Sprint(g.MigratedFrom), "[zk]")
		equal(t, "the jobs and errands", fmt.Sprint(len(g.Jobs), len(g.Errands), len(d.Groups[1].Jobs), len(d.Groups[1].Errands)), "1 1 0 1")
	}
}

func TestGroupOverridesCloud(t *testing.T) {
	loaded := loadFiles(t, `
name: shop
cloud: {provider: command, run: ./cloud, env: {KEY: ((token))}, timeout: 1m, zone: a}
update: {vm_strategy: create-swap-delete, min_available: 100%}
before: [{name: a, run: x, run_on: auto, env: {A: "{{ (index .Groups.auto 0).Address }}"}}]
instance_groups:
- {name: counted, instances: 2, persistent_disk: 2 GiB, cloud: {run: ./other}}
- {name: auto, instances: provider, cloud: {provider: gce_mig, region: r, group: g}}
- {name: none, instances: 0}
- {name: fixed, hosts: [a], vm_type: big, azs: [z1], cloud: {timeout: 1s}}
`, "token=pl4nted")
	wantLines(t, fmt.Sprint(loaded.Warnings), `.*no effect: azs, cloud, vm_type]$`)
	d := reopen(t, loaded, here("token=pl4nted"))
	cloud, err := d.Renderer(nil).Cloud(d.Groups[0].Machines.Cloud)
	check(t, err)
	equal(t, "the command", fmt.Sprint(cloud.Run.Shell, cloud.Run.Env, d.Groups[0].Machines.DiskMB), "./othermap[KEY:pl4nted] 2048")
	equal(t, "the other provider", asJSON(t, d.Groups[1].Machines.Cloud), `{"provider":"gce_mig","timeout":60000000000,"region":"r","group":"g"}`)
	equal(t, "the strategies", fmt.Sprint(d.Groups[0].Update.Swap, d.Groups[3].Update.Swap), "true false")
	config, err := d.CloudConfig()
	check(t, err)
	equal(t, "the cloud config", string(config), "env:\n  KEY: ((token))\nprovider: command\nrun: ./cloud\ntimeout: 1m\nzone: a\n")
	if _, err := loadFiles(t, twoHosts).CloudConfig(); !errors.Is(err, errNoCloud) {
		t.Errorf("with no cloud: %v", err)
	}
}

func TestBadMachines(t *testing.T) {
	group := func(cloud, keys string) string {
		return "name: shop\ncloud: {" + cloud + "}\ninstance_groups:\n- {name: web, " + keys + "}\n"
	}
	const local = "provider: local"
	refuses(t,
		bad("no provider", group("", "instances: 1"), `m.yml:4: instances without hosts needs a cloud`),
		bad("misspelt provider", group("provider: locl", "instances: 1"), `m.yml:2: .*did you mean "local"`),
		bad("no program", group("provider: command", "instances: 1"), `m.yml:2: cloud needs run`),
		bad("another provider's key", group(local+", run: a", "instances: 1"), `m.yml:2: run goes only with provider: command`),
		bad("local and autoscaled", group(local, "instances: provider"), `m.yml:4: .*provider: local has none`),
		bad("a counted mig", group("provider: gce_mig, group: g, zone: z", "instances: 1"), `m.yml:4: .*write instances: provider`),
		bad("a mig in no place", group("provider: gce_mig, group: g", "instances: provider"), `m.yml:2: cloud needs zone or region`),
		bad("autoscaled with hosts", group(local, "instances: provider, hosts: [a]"), `m.yml:4: .*cannot have its own`),
		bad("a word for a count", group(local, "instances: many"), `m.yml:4: instances must be a whole number or provider`),
		bad("too many", group(local, "instances: 9223372036854775807"), `m.yml:4: .*limit of 100,000`),
		bad("unknown type", group(local+", vm_types: [{name: s}, {name: m}]", "instances: 1, vm_type: l"), `m.yml:4: "l" is not among the cloud's vm_types: s, m`),
		bad("a zone twice", group(local, "instances: 1, azs: [a, a]"), `m.yml:4: duplicate zone`),
		bad("disk size", group(local, "instances: 1, persistent_disk: 1.5GB"), `m.yml:4: persistent_disk: "1.5GB" is not a size`),
		bad("floor", group(local, "instances: 2, update: {min_available: 2}"), `m.yml:4: min_available 2 can never be kept`),
		bad("secret property", group(local+", azs: [{name: a, cloud_properties: {k: [((token))]}}]", "instances: 1"), `m.yml:2: .*cannot hold the secret`).with("token=pl4nted"),
		bad("former name in use", group(local, "instances: 1, migrated_from: [{name: db}]")+"- {name: db, hosts: [a]}\n", `m.yml:4: .*"db", which is still a group`),
		bad("run_on an errand group", group(local, "instances: 1, lifecycle: errand, before: [{name: a, run: a, run_on: web}]"), `m.yml:4: .*only while an errand runs`),
		bad("local reboot", group(local, "instances: 1, jobs: [{name: a, steps: [{reboot: true}]}]"), `m.yml:4: reboot cannot run`),
		bad("template of an autoscaled group", group("provider: command, run: a", "instances: provider, jobs: [{name: a, health: [{tcp: '{{ .Nope }}'}]}]"), `m.yml:4: .*no key "Nope"`),
	)
}

const placeable = `
name: shop
cloud: {provider: command, run: a}
instance_groups:
- {name: auto, instances: provider}
- name: db
  instances: 2
  azs: [z1]
  pools: [{swarm: {server: "{{ .Instance.Address }}"}}]
  jobs:
  - name: app
    steps:
    - template:
        dest: /etc/a
        content: "{{ .Instance.Address }} {{ .Instance.Dir }} {{ .Instance.Disk }};{{ range .Groups.db }} {{ .Address }} {{ .Disk }}{{ end }}"
    - file: {dest: ../../b, content: b}
    - file: {dest: "{{ .Instance.Disk }}/c", content: c}
    - file: {dest: "{{ .Instance.Dir }}/d", content: d}
    - file: {dest: "{{ .Instance.Dir }}/../e", content: e}
    - artifact: {src: m.yml, dest: /opt/f, link: /../g}
`

func TestPlace(t *testing.T) {
	d := loadFiles(t, placeable)
	before := asJSON(t, d)
	pending := firstJobs(t, d, false)[0]
	equal(t, "the pending file", content(pending, 0),
		"((.Instance.Address)) ((.Instance.Dir)) ((.Instance.Disk)); ((db/0.Address)) ((db/0.Disk)) ((db/1.Address)) ((db/1.Disk))")
	equal(t, "its secrets", len(pending.Secrets), 0)

	placed := d.Place(map[string][]Placement{
		"db":   {{Name: "0", Machine: "m", Address: "192.0.2.1", Port: 2222, AZ: "z2", Disk: "/data"}, {Name: "1", AZ: "z3"}, {Name: "7", Machine: "x"}},
		"auto": {{Name: "w10", Machine: "w10"}, {Name: "w9", Machine: "w9"}},
	})
	equal(t, "the hosts", asJSON(t, placed.Groups[1].Hosts),
		`[{"name":"0","address":"192.0.2.1","az":"z2","index":0,"connection":{"port":2222},"machine":"m","disk":"/data"},`+
			`{"name":"1","az":"z3","index":1,"connection":{},"pending":true}]`)
	equal(t, "the autoscaled hosts", placed.Groups[0].Hosts[0].Name+placed.Groups[0].Hosts[1].Name, "w9w10")
	equal(t, "the file", content(firstJobs(t, placed, true)[0], 0), "192.0.2.1 /home/0 /data; 192.0.2.1 /data ((db/1.Address)) ((db/1.Disk))")
	equal(t, "the bundle", placed.Bundle(), d.Bundle())
	equal(t, "the original", asJSON(t, d), before)
	equal(t, "a second placing", asJSON(t, placed.Place(nil)), before)
}

func TestLocalMachineKeepsItsPathsInside(t *testing.T) {
	d := loadFiles(t, placeable)
	render := func(cloud string) (public, revealed Job) {
		placed := d.Place(map[string][]Placement{"db": {
			{Name: "0", Machine: "m0", Dir: cloud + "/m0", Disk: cloud + "/d0"}, {Name: "1", Machine: "m1", Dir: cloud + "/m1", Disk: cloud + "/d1"},
		}})
		r := placed.Renderer(nil)
		instance := r.Instances(placed.Groups[1])[0]
		connection, err := r.Connection(instance)
		check(t, err)
		equal(t, "the connection", connection, Connection{Local: true, Dir: cloud + "/m0"})
		jobs, err := r.Reveal(instance, connection.Dir)
		check(t, err)
		return firstJobs(t, placed, false)[0], jobs[0]
	}
	public, job := render("/c")
	var dests []string
	for _, step := range job.Steps[:5] {
		dests = append(dests, step.File.Dest)
	}
	artifact := job.Steps[5].Artifact
	equal(t, "the paths", fmt.Sprint(append(dests, artifact.Dest, artifact.Link)), "[/c/m0/etc/a b /c/d0/c /c/m0/d /c/m0/c/e /c/m0/opt/f /c/m0/g]")
	equal(t, "the file", content(job, 0), "127.0.0.1 /c/m0 /c/d0; 127.0.0.1 /c/d0 127.0.0.1 /c/d1")
	elsewhere, moved := render("/elsewhere")
	equal(t, "the public job", asJSON(t, elsewhere), asJSON(t, public))
	equal(t, "the digest", moved.Digest, job.Digest)
}

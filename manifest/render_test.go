package manifest

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

func withTemplate(hosts, template string) string {
	return fmt.Sprintf(`name: shop
instance_groups:
- {name: lb, hosts: [{name: lb1, address: 192.0.2.1}, lb2]}
- name: web
  hosts: %s
  jobs:
  - name: app
    version: 1.10
    properties: {port: 080, on: yes}
    steps: [{template: {dest: a, content: '%s'}}]
`, hosts, template)
}

func TestTemplateData(t *testing.T) {
	d := loadFiles(t, withTemplate("[{name: b, az: z, labels: {rack: r4}}, a]",
		`{{ .Deployment }} {{ .Job.Name }} {{ .Job.Version }} {{ .Properties.port }} {{ toJson .Instance }}{{ range .Groups.lb }} {{ .Address }}{{ end }}`))
	r := d.Renderer(map[string]int{"web/a": 5, "web/b": 3})
	jobs, err := r.Reveal(r.Instances(d.Groups[1])[1], "/srv")
	check(t, err)
	equal(t, "the file", content(jobs[0], 0), `shop app 1.10 080 `+
		`{"AZ":"z","Address":"b","Bootstrap":true,"Dir":"/srv","Disk":"","Index":3,"Labels":{"rack":"r4"},"Name":"b"} 192.0.2.1 lb2`)
}

func TestVariablesAreData(t *testing.T) {
	const hostile = `a {{ .Deployment }} ((token))`
	d := loadFiles(t, withJob(`
properties: {p: ((v))}
steps:
- template: {dest: a, content: ((v))}
- template: {dest: b, content: "{{ .Job.Name }} ((v)) ((token))"}
- template: {dest: c, content: "{{ .Properties.p }}"}`), "v="+hostile, "token=pl4nted")
	for _, d := range []*Deployment{d, reopen(t, d, here("token=pl4nted"))} {
		job := firstJobs(t, d, true)[0]
		equal(t, "a whole value", content(job, 0), hostile)
		equal(t, "a part", content(job, 1), "app "+hostile+" pl4nted")
		equal(t, "a property", content(job, 2), hostile)
	}
}

var withSecrets = withJob(`
version: 1
properties: {url: "db://u:((db_password))@h", spare: ((spare_token))}
steps:
- template: {dest: a, content: "{{ .Properties.url }} {{ .Job.Digest }}"}
- template: {dest: b, content: "{{ .Instance.Dir }}"}
- {run: x, env: {A: ((db_password))}}
health:
- http: {url: "https://a/", headers: {A: "Bearer ((api_token))"}, tls: {cert: cert.pem, key: key.pem}}
- http: {url: "http://a/{{ .Job.Digest }}"}
live_version: {run: x, expect: "{{ .Job.Digest }}"}
-- cert.pem --
-----BEGIN CERTIFICATE-----
-- key.pem --
-----BEGIN pl4nted KEY-----
`)

func secretVars(suffix string) []string {
	return []string{"db_password=pl4nted'db" + suffix, "api_token=pl4nted-api" + suffix, "spare_token=pl4nted-spare"}
}

func TestSecretsShowOnlyWhenRevealed(t *testing.T) {
	d := loadFiles(t, withSecrets, secretVars("")...)
	public, revealed := firstJobs(t, d, false)[0], firstJobs(t, d, true)[0]
	if !regexp.MustCompile(`^[0-9a-f]{16}$`).MatchString(public.Digest) {
		t.Fatalf("the digest is %q", public.Digest)
	}
	equal(t, "the public file", content(public, 0), "db://u:((db_password))@h "+public.Digest)
	equal(t, "the revealed file", content(revealed, 0), "db://u:pl4nted'db@h "+public.Digest)
	equal(t, "the public dir", content(public, 1), "((.Instance.Dir))")
	equal(t, "the revealed dir", content(revealed, 1), "/home/web1")
	equal(t, "the env", revealed.Steps[2].Run.Env["A"], "pl4nted'db")
	equal(t, "the header", revealed.Health[0].HTTP.Headers["A"], "Bearer pl4nted-api")
	equal(t, "the key", revealed.Health[0].HTTP.TLS.Key, "-----BEGIN pl4nted KEY-----\n")
	for _, job := range []Job{public, revealed} {
		equal(t, "the secrets", fmt.Sprint(job.Secrets), "[api_token db_password file:key.pem]")
		equal(t, "expect", job.LiveVersion.Expect, job.Digest)
		equal(t, "the modes", job.Steps[0].File.Mode+","+job.Steps[1].File.Mode, "0600,")
		equal(t, "which are secret", fmt.Sprint(job.Steps[0].File.Secret, job.Steps[1].File.Secret, job.Health[0].Secret, job.Health[1].Secret), "true false true false")
	}
	shown := fmt.Sprintf("%s %s %s %s %+v", asJSON(t, d), asJSON(t, public), asJSON(t, d.Bundle()), d.Bundle().Files, d)
	if strings.Contains(shown, "pl4nted") {
		t.Errorf("a secret shows in %s", shown)
	}
}

func TestDigestsIgnoreTheValuesOfSecrets(t *testing.T) {
	d := loadFiles(t, withSecrets, secretVars("")...)
	without := mustLoad(t, Source{Manifest: "m.yml", AllowMissingSecrets: true})
	equal(t, "the missing secrets", fmt.Sprint(without.MissingSecrets()), "[api_token db_password spare_token]")
	for _, other := range []*Deployment{mustLoad(t, here(secretVars("2")...)), without} {
		equal(t, "the bundle", asJSON(t, other.Bundle()), asJSON(t, d.Bundle()))
		equal(t, "the digest", firstJobs(t, other, true)[0].Digest, firstJobs(t, d, false)[0].Digest)
	}
}

func TestMask(t *testing.T) {
	d := loadFiles(t, withSecrets, secretVars("")...)
	for text, want := range map[string]string{
		"a pl4nted'db b":                                           "a ((db_password)) b",
		`'pl4nted'\''db' pl4nted%27db`:                             "'((db_password))' ((db_password))",
		"-----BEGIN pl4nted KEY-----":                              "((file:key.pem))",
		base64.StdEncoding.EncodeToString([]byte("pl4nted-spare")): "((spare_token))",
	} {
		equal(t, "the masked text", d.Mask(text), want)
		equal(t, "the text masked twice", d.Mask(want), want)
	}
}

func TestDigestFollowsTheRendering(t *testing.T) {
	digest := func(hosts, template string) string {
		return firstJobs(t, loadFiles(t, withTemplate(hosts, template)), false)[0].Digest
	}
	const peers = "{{ len .Groups.web }}"
	equal(t, "a job that ignores its group, scaled", digest("[a, b]", "1"), digest("[a]", "1"))
	equal(t, "another template for the same file", digest("[a]", peers), digest("[a]", "1"))
	if digest("[a, b]", peers) == digest("[a]", peers) {
		t.Error("scaling left a job that counts its group unchanged")
	}
	if digest("[a]", "{{ .Instance.Dir | upper }}") == digest("[a]", "{{ .Instance.Dir | lower }}") {
		t.Error("what is done with a placeholder is not in the digest")
	}
}

// One renderer reuses results between instances. A new one for each instance cannot.
func TestSharedResultsAreThoseOfRenderingAlone(t *testing.T) {
	parts := []string{
		"{{ .Instance.AZ }}", "{{ .Instance.Labels.k }}", "{{ .Instance.Dir }}", "{{ .Job.Digest }}", "((token))",
		"{{ if .Instance.Bootstrap }}{{ .Instance.Name }}{{ end }}",
		`{{ if eq .Instance.AZ "z1" }}{{ .Instance.Labels.k }}{{ end }}`,
		`{{ if eq .Instance.Labels.k "1" }}{{ .Instance.Index }}{{ end }}`,
		"{{ range .Groups.web }}{{ if eq .AZ $.Instance.AZ }}{{ .Name }}{{ end }}{{ end }}",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		var hosts []string
		for i := range 8 {
			hosts = append(hosts, fmt.Sprintf("{name: h%d, az: z%d, labels: {k: %d}, connection: {dir: %s}}",
				i, random.IntN(2), random.IntN(2), []string{"/a", "/b", "c"}[random.IntN(3)]))
		}
		pick := func() string { return parts[random.IntN(len(parts))] + parts[random.IntN(len(parts))] }
		d := loadFiles(t, withTemplate("["+strings.Join(hosts, ", ")+"]", pick()+"'}}, {template: {dest: b, content: '"+pick()), "token=t0ken")
		shared := d.Renderer(nil)
		var all sync.WaitGroup
		for _, instance := range slices.Backward(shared.Instances(d.Groups[1])) {
			all.Go(func() {
				got, err := shared.Reveal(instance, "/"+instance.Host.Name)
				want, wantErr := d.Renderer(nil).Reveal(instance, "/"+instance.Host.Name)
				if err != nil || wantErr != nil {
					t.Error(err, wantErr)
					return
				}
				equal(t, instance.ID(), content(got[0], 0)+content(got[0], 1)+got[0].Digest, content(want[0], 0)+content(want[0], 1)+want[0].Digest)
			})
		}
		all.Wait()
	}
}

func TestAFileThatIgnoresTheInstanceIsRenderedOnce(t *testing.T) {
	jobs := firstJobs(t, loadFiles(t, withTemplate("[a, b]",
		"{{ range .Groups.web }}{{ .Name }}{{ end }}'}}, {template: {dest: b, content: '{{ .Instance.Name }}")), false)
	equal(t, "the shared file", &jobs[0].Steps[0].File.Content[0], &jobs[1].Steps[0].File.Content[0])
	equal(t, "the own files", content(jobs[0], 1)+content(jobs[1], 1), "ab")
}

func TestAnErrorForOneInstanceNamesIt(t *testing.T) {
	d := loadFiles(t, withTemplate("[{name: a, labels: {rack: r}}, b]", "{{ .Instance.Labels.rack }}"))
	r := d.Renderer(nil)
	_, err := r.Jobs(r.Instances(d.Groups[1])[1])
	wantLines(t, fmt.Sprint(err), `m.yml:10: .*no key "rack".*\(for web/b\)`)
}

func TestWhatStandsAroundJobs(t *testing.T) {
	d := loadFiles(t, twoHosts+`  pools: [{command: {drain: a, enable: b, members: c}, env: {T: ((token))}, server: "s{{ .Instance.Index }}"}]
  gates: [{tcp: "{{ (index .Groups.web 1).Address }}:80"}]
  before: [{name: a, run: x, run_on: web, env: {A: "{{ .Instance.Dir }} ((token))"}}]
`, "token=pl4nted")
	g, r := d.Groups[0], d.Renderer(nil)
	instance := r.Instances(g)[1]
	server, err := r.Server(g.Pools[0], instance)
	check(t, err)
	equal(t, "the server", server, "s1")
	pool, err := r.Pool(g.Pools[0])
	check(t, err)
	equal(t, "the pool's env", pool.Command.Members.Env["T"], "pl4nted")
	equal(t, "the env as written", g.Pools[0].Command.Members.Env["T"], "((token))")
	gate, err := r.Gate(g.Gates[0])
	check(t, err)
	equal(t, "the gate", fmt.Sprintln(gate.Name, gate.Check.TCP, gate.Check.RunOn, gate.Check.Timeout, gate.Timeout), "tcp web2:80 controller 5s 10m0s\n")
	hook, err := r.Hook(g.Before[0], &instance, "/srv")
	check(t, err)
	equal(t, "the hook's env", hook.Run.Env["A"], "/srv pl4nted")
}

func BenchmarkLoadAndRender(b *testing.B) {
	for _, c := range []struct{ name, template string }{
		{"same", "{{ .Job.Version }}"},
		{"own", "{{ .Instance.Name }} {{ .Job.Digest }}"},
		{"peers", "{{ range .Groups.web }}{{ .Address }} {{ end }}"},
	} {
		for _, size := range []int{10_000, 99_998} {
			b.Run(fmt.Sprintf("%s/%d", c.name, size), func(b *testing.B) {
				inFolder(b, withTemplate(fmt.Sprintf(`["web[1:%d]"]`, size), c.template)+`    handlers: [{name: restart, run: systemctl restart app}]
    health: [{http: {url: "http://127.0.0.1:{{ .Properties.port }}/"}}]
    live_version: {run: app --version}
`)
				b.ReportAllocs()
				for b.Loop() {
					firstJobs(b, mustLoad(b, here()), false)
				}
			})
		}
	}
}

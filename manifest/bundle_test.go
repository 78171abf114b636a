package manifest

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
)

// reopen stores a deployment's bundle as JSON, and opens that.
func reopen(t *testing.T, d *Deployment, source Source) *Deployment {
	t.Helper()
	opened, err := OpenBundle(stored(t, d), source)
	check(t, err)
	return opened
}

func stored(t *testing.T, d *Deployment) *Bundle {
	t.Helper()
	var b Bundle
	check(t, json.Unmarshal([]byte(asJSON(t, d.Bundle())), &b))
	return &b
}

func asJSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	check(t, err)
	return string(text)
}

func sameRendering(t *testing.T, got, want *Deployment) {
	t.Helper()
	equal(t, "the revision", got.Revision, want.Revision)
	for _, reveal := range []bool{false, true} {
		gotJobs, wantJobs := firstJobs(t, got, reveal), firstJobs(t, want, reveal)
		equal(t, "the jobs", asJSON(t, gotJobs), asJSON(t, wantJobs))
		// An autoscaled group has no instances yet.
		if len(wantJobs) > 0 {
			equal(t, "the digest", gotJobs[0].Digest, wantJobs[0].Digest)
		}
	}
}

var stable = withJob(`
version: 1.10
properties: {port: 80, dsn: "db://((db_password))"}
steps:
- template: {src: a.tmpl, dest: /etc/a}
  notify: restart
handlers: [{name: restart, run: restart app}]
health: [{http: {url: "http://127.0.0.1:{{ .Properties.port }}/"}}]
-- a.tmpl --
{{ .Instance.Name }}
{{ .Properties.dsn }}
`)

// Hosts and stores keep these. A change to either rolls every fleet, or orphans every stored revision.
func TestDigestsAreStable(t *testing.T) {
	d := loadFiles(t, stable, "db_password=a")
	equal(t, "the revision", d.Revision, "sha256:71c2ab7fc763cb27318713af361cb6c3d811aa44cc9f024cc2f4eb2986e6658a")
	equal(t, "the digest", firstJobs(t, d, false)[0].Digest, "3354e39747e615b3")
}

func TestRevisionFollowsMeaning(t *testing.T) {
	want := loadFiles(t, stable, "db_password=a").Revision
	for _, c := range []struct {
		old, new string
		same     bool
	}{
		{"[web1, web2]", "[web2, {name: web1}]", true},
		{"[web1, web2]", `["web[1:2]"]`, true},
		{"1.10", `"1.10" # quoted`, true},
		{"1.10", "((version))", true},
		{"name: shop", "---\nx-note: a\nupdate: {update_watch_time: 0-300000}\nname: shop", true},
		{"a.tmpl", "elsewhere/b.tmpl", true},
		{"\n{{ .Properties.dsn", "\r\n{{ .Properties.dsn", true},
		{"1.10", "1.1", false},
		{"port: 80", `port: "80"`, false},
		{"{{ .Instance.Name }}", "{{ .Instance.AZ }}", false},
		{"web2", "web3", false},
		{"name: shop", "update: {canaries: 2}\nname: shop", false},
	} {
		got := loadFiles(t, strings.ReplaceAll(stable, c.old, c.new), "db_password=b", "version=1.10").Revision
		equal(t, fmt.Sprintf("whether %q means %q", c.new, c.old), got == want, c.same)
	}
}

func TestBundleIsTheSameFromAnyFolderAndHostOrder(t *testing.T) {
	first := stored(t, loadFiles(t, stable, "db_password=a"))
	second := stored(t, loadFiles(t, strings.Replace(stable, "web1, web2", "web2, web1", 1), "db_password=a"))
	first.Folder, second.Folder = "", ""
	equal(t, "the bundle", asJSON(t, second), asJSON(t, first))
}

func TestBundleNeedsNoWorkTree(t *testing.T) {
	d := loadFiles(t, withJob(`
properties: {"a/b%20~": "((db_password))", x-kept: null}
steps:
- template: {src: a.tmpl, dest: a}
- artifact: {src: a.tmpl, dest: b}
-- a.tmpl --
{{ toJson .Properties }}
`), "db_password=pl4nted")
	t.Chdir(t.TempDir())
	check(t, os.RemoveAll(d.folder))
	sameRendering(t, reopen(t, d, here("db_password=pl4nted")), d)
	equal(t, "the missing secrets", fmt.Sprint(reopen(t, d, Source{}).MissingSecrets()), "[db_password]")
}

func TestOpenUsesTheNewerSecrets(t *testing.T) {
	old := stored(t, loadFiles(t, stable, "db_password=old"))
	opened, err := loadFiles(t, twoHosts, "db_password=new").Open(old)
	check(t, err)
	equal(t, "the file", content(firstJobs(t, opened, true)[0], 0), "web1\ndb://new\n")
}

func TestBundleLeavesOutTheDefaultsOfSecrets(t *testing.T) {
	d := loadFiles(t, "variables: [{name: db_password, default: pl4nted}]\nx-note: pl4nted\n"+stable)
	if text := asJSON(t, d.Bundle()); strings.Contains(text, "pl4nted") {
		t.Errorf("the bundle holds a secret: %s", text)
	}
}

func TestBundleWrittenOutLoadsAgain(t *testing.T) {
	d := loadFiles(t, stable, "db_password=a")
	inFolder(t, d.Bundle().Manifest)
	for name, data := range d.Bundle().Files {
		write(t, name, string(data))
	}
	sameRendering(t, mustLoad(t, here("db_password=a")), d)
}

func TestDamagedBundles(t *testing.T) {
	d := loadFiles(t, stable, "db_password=a")
	for want, damage := range map[string]func(*Bundle){
		"format 2":       func(b *Bundle) { b.Format = 2 },
		"another digest": func(b *Bundle) { b.Manifest = strings.Replace(b.Manifest, "web2", "web3", 1) },
		"lacks files/":   func(b *Bundle) { b.Files = nil },
		"on /name":       func(b *Bundle) { b.Notes = []byte(`{"/name": {"spans": [{"end": 99}]}}`) },
		"on /instance":   func(b *Bundle) { b.Notes = []byte(`{"/instance_groups/7": {}}`) },
		"its notes":      func(b *Bundle) { b.Notes = []byte(`[]`) },
	} {
		b := stored(t, d)
		damage(b)
		_, err := OpenBundle(b, Source{})
		wantLines(t, fmt.Sprint(err), "revision sha256:.*"+want)
	}
}

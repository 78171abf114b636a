package vars

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/internal/test/need"
)

const passwords = "a: ((a))\nb: ((b))\nvariables:\n- {name: a, type: password}\n- {name: b, type: password, options: {length: 8}}\n"

func contents(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	must(t, err)
	return string(data)
}

func tool(t *testing.T, name string, args ...string) string {
	t.Helper()
	need.Programs(t, name)
	out, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", name, args, err, out)
	}
	return string(out)
}

func TestGeneratedKeysAndCertificatesWork(t *testing.T) {
	inFolder(t, map[string]string{"m.yml": `all: {root: ((root)), mid: ((mid)), leaf: ((leaf)), ssh: ((ssh)), rsa: ((rsa))}
variables:
- {name: root, type: certificate, options: {is_ca: true, common_name: root, key_length: 2048}}
- {name: mid, type: certificate, options: {is_ca: true, ca: root, common_name: mid, key_length: 2048}}
- name: leaf
  type: certificate
  options: {ca: mid, common_name: api, duration: 30, alternative_names: ["*.((domain))", 192.0.2.1], extended_key_usage: [client_auth, server_auth]}
- {name: ssh, type: ssh}
- {name: rsa, type: rsa}
`})
	args := []string{"m.yml", "--vars-store", "s.yml", "-v", "domain=example.com"}
	first, stored := run(t, args...), contents(t, "s.yml")
	expect(t, run(t, args...), first)
	expect(t, contents(t, "s.yml"), stored)

	file := func(path string) string {
		name := strings.ReplaceAll(path, "/", ".")
		must(t, os.WriteFile(name, []byte(run(t, "s.yml", "--path", "/"+path)), 0o600))
		return name
	}
	for _, check := range [][]string{{"-verify_hostname", "a.example.com", "-purpose", "sslserver"}, {"-verify_ip", "192.0.2.1", "-purpose", "sslclient"}} {
		tool(t, "openssl", slices.Concat([]string{"verify", "-x509_strict", "-CAfile", file("root/ca"), "-untrusted", file("leaf/ca")}, check, []string{file("leaf/certificate")})...)
	}
	expect(t, tool(t, "openssl", "pkey", "-pubout", "-in", file("leaf/private_key")), tool(t, "openssl", "x509", "-pubkey", "-noout", "-in", file("leaf/certificate")))
	expect(t, tool(t, "openssl", "pkey", "-pubout", "-in", file("rsa/private_key"))+"\n", contents(t, file("rsa/public_key")))
	expect(t, tool(t, "ssh-keygen", "-y", "-f", file("ssh/private_key"))+"\n", contents(t, file("ssh/public_key")))
	expect(t, strings.Fields(tool(t, "ssh-keygen", "-l", "-E", "md5", "-f", file("ssh/public_key")))[1]+"\n", "MD5:"+contents(t, file("ssh/public_key_fingerprint")))

	set, _, err := declare(t, Generation{}, args...)
	must(t, err)
	secret, _ := set.Secret("leaf")
	leaf, err := x509.ParseCertificate(fromPEM(secret.Reveal(), "certificate"))
	must(t, err)
	expect(t, leaf.Subject.String(), "CN=api,O=Cloud Foundry,C=US")
	expect(t, leaf.NotAfter.Sub(leaf.NotBefore), 30*24*time.Hour)
	expect(t, strings.Contains(tool(t, "openssl", "x509", "-text", "-noout", "-in", file("leaf/certificate")), "(3072 bit)"), true)

	set, _, err = declare(t, Generation{Rotate: []string{"root"}}, args...)
	must(t, err)
	expect(t, set.Warnings.Err().Error(), `m.yml:4: "mid" stays signed by the old "root"; add --rotate mid to sign it anew`)
}

func TestStoreKeepsOtherEntriesAndItsLink(t *testing.T) {
	inFolder(t, map[string]string{"m.yml": passwords, "real.yml": "old: {mode: 0644}\nb: kept\n"})
	must(t, errors.Join(os.Chmod("real.yml", 0o644), os.Symlink("real.yml", "s.yml")))
	run(t, "m.yml", "--vars-store", "s.yml")
	if text := contents(t, "real.yml"); !regexp.MustCompile(`^# fleetplan vars store, format 1\na: [a-z0-9]{20}\nb: kept\nold:\n  mode: 0644\n$`).MatchString(text) {
		t.Errorf("stored:\n%s", text)
	}
	info, err := os.Stat("real.yml")
	must(t, err)
	expect(t, info.Mode().Perm(), 0o600)
	left, err := os.ReadDir(".")
	must(t, err)
	expect(t, fmt.Sprint(left), "[- m.yml - real.yml L s.yml]")

	must(t, os.WriteFile("new.yml", []byte("# fleetplan vars store, format 2\n"), 0o600))
	expect(t, run(t, "m.yml", "--vars-store", "new.yml"), "new.yml:1: the store has format 2, and this fleetplan reads format 1; upgrade it")
	expect(t, run(t, "m.yml", "--vars-store", os.DevNull), "the vars store /dev/null is not a regular file, so generated values cannot be saved in it")
}

func TestRacingRunsAgree(t *testing.T) {
	inFolder(t, map[string]string{"m.yml": passwords})
	o := options(t, "m.yml", "--vars-store", "new/folder/s.yml")
	printed, errs := make([][]byte, 8), make([]error, 8)
	var runs sync.WaitGroup
	for i := range printed {
		runs.Go(func() { printed[i], errs[i] = asJSON(o) })
	}
	runs.Wait()
	must(t, errors.Join(errs...))
	later, err := asJSON(o)
	must(t, err)
	for _, text := range printed {
		expect(t, string(text), string(later))
	}
}

func TestNothingIsSavedBeforeCommit(t *testing.T) {
	inFolder(t, map[string]string{"m.yml": passwords})
	args := []string{"m.yml", "--vars-store", "s.yml"}
	planning, _, err := declare(t, Generation{}, args...)
	must(t, err)
	expect(t, len(planning.Generated()), 0)

	winner, _, err := declare(t, Generation{Missing: true}, args...)
	must(t, err)
	loser, _, err := declare(t, Generation{Missing: true}, args...)
	must(t, err)
	expect(t, winner.Generated(), []string{"a", "b"})
	if _, err := os.Stat("s.yml"); !os.IsNotExist(err) {
		t.Fatalf("the store exists before Commit: %v", err)
	}

	must(t, winner.Commit())
	if err := loser.Commit(); err == nil || !strings.Contains(err.Error(), "another run changed") {
		t.Errorf("the second commit gave %v", err)
	}
	a, _ := winner.Secret("a")
	expect(t, run(t, "s.yml", "--path", "/a"), a.Reveal().Value+"\n")
}

func TestRotate(t *testing.T) {
	const stored = "a: old\nb: old\n"
	inFolder(t, map[string]string{"m.yml": passwords + "- {name: n, type: int}\n", "s.yml": stored})
	set, _, err := declare(t, Generation{Rotate: []string{"b"}}, "m.yml", "--vars-store", "s.yml")
	must(t, err)
	expect(t, contents(t, "s.yml"), stored)
	must(t, set.Commit())
	expect(t, run(t, "s.yml", "--path", "/a"), "old\n")
	expect(t, len(run(t, "s.yml", "--path", "/b")), len("12345678\n"))

	_, _, err = declare(t, Generation{Rotate: []string{"a", "bb", "n"}}, "m.yml", "--vars-store", "s.yml", "-v", "a=x")
	expect(t, err.Error(), `--rotate a: the value is given by -v a, which would hide a new one
--rotate bb: the manifest declares no such variable; did you mean "b"?
--rotate n: only a password, rsa, ssh or certificate variable can be generated (declared at m.yml:6)`)
	_, _, err = declare(t, Generation{Rotate: []string{"a"}}, "m.yml")
	expect(t, err.Error(), "--rotate a: needs --vars-store, to keep the new value")
}

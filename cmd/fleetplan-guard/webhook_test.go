package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/internal/guard/install"
)

const serviceName = "fleetplan-guard.fleetplan-guard.svc"

func trusting(bundle []byte) *http.Client {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: serviceName}
	config.RootCAs.AppendCertsFromPEM(bundle)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config}}
}

// post returns the status and the body, or else the error.
func (g *guard) post(client *http.Client, body string) string {
	response, err := client.Post("https://"+g.webhook+"/drainer", "application/json", strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return fmt.Sprintf("%d %s", response.StatusCode, must(io.ReadAll(response.Body)))
}

func reviewOf(namespace, pod string) string {
	return fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "u1",
		"resource": {"resource": "pods"}, "subResource": "eviction", "namespace": %q, "name": %q}}`, namespace, pod)
}

func testBadReviews(t *testing.T, p *plane, g *guard) {
	client, good := trusting(p.caBundle), reviewOf("default", "nobody")
	for _, c := range []struct{ body, want string }{
		{"", "400 the body is not an AdmissionReview in JSON"},
		{good[:40], "400 the body is not an AdmissionReview in JSON"},
		{strings.Repeat("[", 20_000), "400 the body is not an AdmissionReview in JSON"},
		{"null", "400 the body is not an AdmissionReview of admission.k8s.io/v1"},
		{`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}`, "400 the review has no request.uid"},
		{reviewOf("default", ""), "400 request.namespace and request.name do not name a pod"},
		{reviewOf("default", "a/b"), "400 request.namespace and request.name do not name a pod"},
		{good + strings.Repeat(" ", 300<<10), "413 the review is larger than 256 KiB"},
		{strings.Replace(good, "eviction", "status", 1), `"uid":"u1","allowed":true`},
		{good, `"uid":"u1","allowed":false,"status":{"code":404`},
	} {
		wantText(t, g.post(client, c.body), c.want)
	}
	wantText(t, g.get(t, "/healthz")+g.get(t, "/readyz"), "ok\nok\n")
	g.awaitMetric(t, `reviews_total{answer="invalid"} 8`)
}

// testCertificate uses a replica of its own, which the Service never reaches while the first one runs.
func testCertificate(t *testing.T, p *plane, _ *guard) {
	pair := func() (cert, key []byte) {
		cert, key, err := install.SelfSigned(serviceName)
		if err != nil {
			t.Fatal(err)
		}
		return cert, key
	}
	oldCert, oldKey := pair()
	newCert, newKey := pair()
	g := p.startGuard(t, "--tls-cert", p.write("own.crt", oldCert), "--tls-key", p.write("own.key", oldKey), "--interval=100ms")
	ask := func(bundle []byte) string { return g.post(trusting(bundle), reviewOf("default", "nobody")) }

	p.write("own.crt", newCert)
	g.awaitLog(t, "keeping the old certificate")
	wantText(t, ask(oldCert), "200 ")
	p.write("own.key", newKey)
	awaitText(t, "200 ", func() string { return ask(newCert) })
	wantText(t, ask(oldCert), "certificate")
}

// BenchmarkWebhook times reviews over TLS, with the guard's reads from a real API server, while its roller waits at a shut gate.
func BenchmarkWebhook(b *testing.B) {
	p := startPlane(b)
	g := p.startGuard(b, "--interval=5s", "--lease=15s")
	s := p.newSite(b, "bench", 3, "gate=http", "url="+newHandGate(b).url)
	s.addPod("web", s.old, "")
	client := trusting(p.caBundle)
	for _, c := range []struct{ name, pod, want string }{{"ordinary", "web", `"allowed":true`}, {"guarded", "db-0", "is guarded"}} {
		b.Run(c.name, func(b *testing.B) {
			var times []time.Duration
			for review := reviewOf(s.name, c.pod); b.Loop(); {
				began := time.Now()
				wantText(b, g.post(client, review), c.want)
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
			status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", g.Process.Pid)))
			peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]
			b.ReportMetric(must(strconv.ParseFloat(string(peak), 64))/1024, "peak-MiB")
		})
	}
}

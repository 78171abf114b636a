// Package metrics holds the guard's figures, and serves them in Prometheus's text format.
package metrics

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Metric is a family of series.
type Metric struct {
	name, kind, help string
	labels           []string
}

// clusterLabel is not "cluster", which monitoring commonly adds to name the Kubernetes cluster.
const clusterLabel = "guarded_cluster"

// The guard's metrics.
var (
	Reviews           = &Metric{"reviews_total", "counter", "Evictions reviewed, by answer.", []string{"answer"}}
	CertificateExpiry = &Metric{"certificate_expiry_timestamp_seconds", "gauge", "When the webhook's certificate expires.", nil}
	Leader            = &Metric{"leader", "gauge", "1 if this replica runs the roller.", nil}
	Restarts          = &Metric{"restarts_total", "counter", "Pods deleted by the roller.", []string{clusterLabel}}
	Marked            = &Metric{"marked_pods", "gauge", "Pods that are annotated for restart.", []string{clusterLabel}}
	Waiting           = &Metric{"waiting_seconds", "gauge", "Time since the roller made progress, by what it waits for.", []string{clusterLabel, "for"}}
	Stalled           = &Metric{"stalled", "gauge", "1 if the wait has outlasted the set's timeout, or the roller fails.", []string{clusterLabel}}
	ScanErrors        = &Metric{"scan_errors_total", "counter", "Failures to list the StatefulSets.", nil}

	all = []*Metric{Reviews, CertificateExpiry, Leader, Restarts, Marked, Waiting, Stalled, ScanErrors}
)

// Registry holds the series. Its zero value is ready.
type Registry struct {
	mu     sync.Mutex
	values map[series]float64
}

// series has room for as many labels as any metric has.
type series struct {
	metric *Metric
	labels [2]string
}

func (r *Registry) update(m *Metric, labels []string, change func(float64) float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.values == nil {
		r.values = map[series]float64{}
	}
	s := series{metric: m}
	copy(s.labels[:], labels)
	r.values[s] = change(r.values[s])
}

// Count adds one to a counter.
func (r *Registry) Count(m *Metric, labels ...string) {
	r.update(m, labels, func(old float64) float64 { return old + 1 })
}

// Set sets a gauge.
func (r *Registry) Set(m *Metric, value float64, labels ...string) {
	r.update(m, labels, func(float64) float64 { return value })
}

// Forget drops a cluster's series of some metrics.
func (r *Registry) Forget(cluster string, metrics ...*Metric) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.values, func(s series, _ float64) bool { return s.labels[0] == cluster && slices.Contains(metrics, s.metric) })
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	r.mu.Lock()
	values := maps.Clone(r.values)
	r.mu.Unlock()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for _, m := range all {
		name := "fleetplan_guard_" + m.name
		var lines []string
		for s, value := range values {
			if s.metric == m {
				lines = append(lines, name+s.labelText()+" "+strconv.FormatFloat(value, 'f', -1, 64)+"\n")
			}
		}
		slices.Sort(lines)
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %s %s\n%s", name, m.help, name, m.kind, strings.Join(lines, ""))
	}
}

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (s series) labelText() string {
	var pairs []string
	for i, name := range s.metric.labels {
		pairs = append(pairs, name+`="`+escape.Replace(s.labels[i])+`"`)
	}
	if pairs == nil {
		return ""
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

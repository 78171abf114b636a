package roller

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/fleetplan/fleetplan/internal/guard/guarded"
	"github.com/fleetplan/fleetplan/internal/guard/kube"
	"github.com/fleetplan/fleetplan/internal/guard/metrics"
	"github.com/fleetplan/fleetplan/internal/guard/record"
)

// What the roller may wait for. These are values of a metric's label.
const (
	forGate   = "gate"
	forSync   = "sync"
	forRepair = "error"
)

const (
	normal  = "Normal"
	warning = "Warning"

	// A wait whose reason keeps changing, as a lag does, is announced every quietTime. One whose
	// reason stays is announced every repeatTime, since events expire.
	quietTime  = 30 * time.Second
	repeatTime = 10 * time.Minute
	maxMessage = 1000
)

// wait is what holds a cluster up. The zero wait is none.
type wait struct {
	subject        kube.Reference
	pod, what, why string
	timeout        time.Duration
	stalled        bool
}

func waitFor(m guarded.Member, what, why string) wait {
	return wait{subject: guarded.Reference(m.Set.Meta), pod: m.Name, what: what, why: why, timeout: m.Set.Timeout}
}

func (w wait) String() string {
	switch w.what {
	case forGate:
		return clip("waiting to restart " + w.pod + ": " + w.why)
	case forSync:
		return clip("waiting for " + w.pod + " to be back in sync: " + w.why)
	}
	return clip(w.why)
}

func clip(text string) string {
	if len(text) <= maxMessage {
		return text
	}
	return strings.ToValidUTF8(text[:maxMessage], "") + " …"
}

// announce reports a wait in metrics and, if it is news, in the log and an event. State is nil if it could not be read.
func (w *worker) announce(ctx context.Context, now wait, state *record.Record) {
	var waited time.Duration
	if state != nil && !state.Since.IsZero() {
		waited = time.Since(state.Since)
	}
	now.stalled = now.what == forRepair || now.what != "" && waited > now.timeout
	cluster, before, age := w.cluster.String(), w.reported, time.Since(w.reportedAt)
	if now.what != before.what {
		w.Metrics.Forget(cluster, metrics.Waiting)
	}
	stalled := 0.0
	if now.stalled {
		stalled = 1
	}
	w.Metrics.Set(metrics.Stalled, stalled, cluster)
	if now.what == "" {
		w.reported = wait{}
		clear(w.warned)
		return
	}
	w.Metrics.Set(metrics.Waiting, waited.Round(time.Second).Seconds(), cluster, now.what)

	sameWait := now.what == before.what && now.pod == before.pod && now.stalled == before.stalled
	if sameWait && (age < quietTime || now.why == before.why && age < repeatTime) {
		return
	}
	w.reported, w.reportedAt = now, time.Now()
	switch {
	case now.what == forRepair:
		w.event(ctx, now.subject, warning, "GuardFailed", now.String())
	case now.stalled:
		w.event(ctx, now.subject, warning, "Stalled", "no progress for "+waited.Round(time.Second).String()+", and nothing will be forced; "+now.String())
	default:
		w.event(ctx, now.subject, normal, "Waiting", now.String())
	}
}

// forget drops the gauges of a cluster that this replica no longer serves.
func (w *worker) forget() {
	w.Metrics.Forget(w.cluster.String(), metrics.Marked, metrics.Waiting, metrics.Stalled)
}

// event tells the log, and those who describe the StatefulSet.
func (w *worker) event(ctx context.Context, set kube.Reference, kind, reason, message string) {
	level := slog.LevelInfo
	if kind == warning {
		level = slog.LevelWarn
	}
	w.Log.Log(ctx, level, message, "cluster", w.cluster.String(), "reason", reason)
	now := time.Now().UTC().Truncate(time.Second)
	event := kube.Event{
		Meta: kube.Meta{GenerateName: set.Name + "-"}, InvolvedObject: set,
		Type: kind, Reason: reason, Message: clip(message), FirstTimestamp: now, LastTimestamp: now,
	}
	event.Source.Component = guarded.Name
	if _, err := kube.Events.Create(ctx, w.API, set.Namespace, event); err != nil && ctx.Err() == nil {
		w.Log.Error("cannot record an event", "cluster", w.cluster.String(), "error", err)
	}
}

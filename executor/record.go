package executor

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/ledger"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/store"
	"github.com/fleetplan/fleetplan/manifest"
)

// recordFromStore is the record to go by until a host offers one. It leaves out
// hooks and drains, which would be wrong for a fleet that has been rebuilt.
func (r *run) recordFromStore() *ledger.Record {
	record := ledger.NewRecord()
	if r.stored.Record != nil {
		for id, m := range r.stored.Record.Members {
			record.Members[id] = ledger.Member{Index: m.Index, Root: m.Root}
		}
	}
	return record
}

// adoptRecord takes the newest record that any host holds, since anchors change with the manifest.
func (r *run) adoptRecord() {
	var newest *ledger.Record
	var last []byte
	anyLedger := false
	for _, m := range r.managed {
		anyLedger = anyLedger || m.ledger.Exists()
		if bytes.Equal(m.reading.Record, last) {
			continue
		}
		last = m.reading.Record
		record, err := ledger.ParseRecord(last)
		if err != nil {
			m.problem = r.failure(m.place(), PhasePreflight, "%v", err).withHint("it is below %s on that host", m.facts.Root)
		} else if record.NewerThan(newest) {
			newest = record
		}
	}
	if newest == nil && (anyLedger || len(r.anchors) == 0 || r.skipped() > 0) {
		newest = r.stored.Record
	}
	if newest != nil {
		r.record = newest
	}
}

// recordIntent writes ahead what this run is about to do, and to whom.
func (r *run) recordIntent(t *loop.Task) error {
	r.record.Revision, r.record.Overrides = r.deployment.Revision, r.overrides()
	for id, m := range r.members {
		entry := r.record.Members[id]
		entry.Index, entry.Drained = m.Index, r.drainedByUs(m)
		if len(m.jobs) > 0 {
			entry.Root = m.facts.Root
		}
		r.record.Members[id] = entry
	}
	if request := restartRequest(r.deployment, r.opts); request != "" && unfinishedRestart(r.record, request) == "" {
		r.record.Restart = &ledger.Restart{ID: r.holder.ID, Request: request}
	}
	return r.commit(t)
}

func (r *run) recordOutcome(t *loop.Task) {
	for _, m := range r.managed {
		r.markDrained(m, r.drainedByUs(m))
	}
	if r.outcome == Succeeded {
		r.record.Restart = nil
	}
	if err := r.commit(t); err != nil {
		r.warn(place{}, "the end of the run was not recorded: %v; the ledgers are up to date", err)
	}
}

func (r *run) markDrained(m *member, drained bool) {
	entry := r.record.Members[m.id]
	entry.Drained = drained
	r.record.Members[m.id] = entry
}

// drainedByUs goes by the member's ledger, and by the record where there is none to read.
func (r *run) drainedByUs(m *member) bool {
	if m.ledger.Exists() {
		return m.ledger.Drained
	}
	return r.record.Members[m.id].Drained
}

// commit writes the record to most anchors, and to the store. It does nothing where they have it already.
func (r *run) commit(t *loop.Task) error {
	return r.commits.Do(t, func() error {
		data := r.record.Encode()
		for _, a := range r.lease.anchors {
			if !bytes.Equal(a.claims.Record, data) {
				r.record.Epoch, r.record.Serial = r.lease.fence.Epoch, r.record.Serial+1
				data = r.record.Encode()
				if err := r.writeAnchors(t, data); err != nil {
					return err
				}
				break
			}
		}
		if !bytes.Equal(r.storedRecord, data) {
			if _, err := loop.Call(t, r.store.Save, store.Update{Record: data}); err != nil {
				r.warnOnce(place{}, "the state store was not updated: %v; the hosts' records are", err)
			}
			r.storedRecord = data
		}
		return nil
	})
}

func (r *run) writeAnchors(t *loop.Task, data []byte) error {
	write := fleet.Write{Fence: r.lease.fence, Slot: fleet.Slot{Deployment: r.deployment.Name}, Lines: data, Replace: true}
	deadline, pace := t.Now().Add(anchorPatience), newBackoff(2*time.Second)
	for {
		if err := r.checkLease(t, place{}); err != nil {
			return err
		}
		var written int
		var last error
		loop.Each(t, r.lease.anchors, len(r.lease.anchors), func(t *loop.Task, a *anchor) {
			if !a.fresh(t.Now()) {
				return // Waiting for a dead anchor would slow every batch.
			}
			if _, err := loop.Call(t, a.host.Write, write); err != nil {
				last = fmt.Errorf("%s: %w", a.name, err)
				r.noticeFence(err)
				return
			}
			a.claims.Record = data
			written++
		})
		if written >= r.lease.quorum {
			return nil
		}
		r.waiting(place{}, PhaseRecord, deadline, "the anchor hosts to take the record (%v)", last)
		if last != nil && !connectionFailed(last) || !pace.sleep(t, deadline) {
			return fmt.Errorf("too few anchor hosts took the deployment's record: %w", last)
		}
	}
}

func (r *run) saveRevision(t *loop.Task) error {
	_, err := loop.Call(t, r.store.Save, store.Update{Revision: r.deployment.Revision, Bundle: r.deployment.Bundle()})
	return err
}

// saveCache keeps what was read or written for offline plans. An unread host keeps its old entry.
func (r *run) saveCache(t *loop.Task) {
	update := store.Update{Ledgers: map[string]*ledger.Ledger{}}
	maps.Copy(update.Ledgers, r.stored.Ledgers)
	for _, m := range r.managed {
		if m.ledger.Exists() {
			update.Ledgers[m.id] = m.ledger.Cached()
		} else if m.unreachable == nil {
			delete(update.Ledgers, m.id)
		}
	}
	if r.opts.DryRun {
		if len(update.Ledgers)+len(r.stored.Ledgers) == 0 {
			return
		}
		update.Record = r.record.Encode()
	}
	if _, err := loop.Call(t, r.store.Save, update); err != nil {
		r.warn(place{}, "the cache of the ledgers was not updated: %v", err)
	}
}

func (r *run) overrides() []string {
	var flags []string
	add := func(given bool, flag string) {
		if given {
			flags = append(flags, flag)
		}
	}
	o := r.opts
	add(o.Canaries != nil, fmt.Sprint("--canaries=", o.Canaries))
	add(len(o.MaxInFlight) > 0, "--max-in-flight="+strings.ReplaceAll(strings.Trim(fmt.Sprint(o.MaxInFlight), "[]"), " ", ","))
	add(len(o.Instances) > 0, "--instances="+strings.Join(o.Instances, ","))
	add(len(o.Exclude) > 0, "--exclude="+strings.Join(o.Exclude, ","))
	add(len(o.SkipGates) > 0, "--skip-gate="+strings.Join(o.SkipGates, ","))
	add(o.Restart, "--restart")
	add(o.SkipDrain, "--skip-drain")
	add(o.SkipUnreachable, "--skip-unreachable")
	add(o.TakeOver, "--take-over")
	return flags
}

// restartRequest names the restart that the options ask for, if any, so that the same command can finish it.
func restartRequest(d *manifest.Deployment, opts Options) string {
	if !opts.Restart {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q", d.Revision, opts.Instances)))
}

// unfinishedRestart returns the ID of the recorded restart, if the request is for that one.
func unfinishedRestart(record *ledger.Record, request string) string {
	if record == nil || record.Restart == nil || record.Restart.Request != request {
		return ""
	}
	return record.Restart.ID
}

// Package survey finds out where a pass's instances are, and reads every host and pool.
package survey

import (
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/control"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/lease"
	"github.com/fleetplan/fleetplan/internal/engine/machines"
	"github.com/fleetplan/fleetplan/internal/engine/pass"
	"github.com/fleetplan/fleetplan/internal/engine/pools"
	"github.com/fleetplan/fleetplan/internal/engine/record"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/loop"
)

// anchorsHeadStart lets the anchors' ssh start first, since every host waits for the lease. The first ssh takes about this long to start.
const anchorsHeadStart = 15 * time.Millisecond

// Survey brings the fleet, the machines and the record up to date for one pass.
type Survey struct {
	Pass     pass.Pass
	Builder  *Builder
	Reader   Reader
	Fleet    *instance.Fleet
	Machines *machines.Machines
	Pools    *pools.Pools
	Record   *record.Record
	Lease    *lease.Lease
	Control  *control.Control
	Report   *report.Reporter
	// ConnectAhead logs in while the lease is claimed. After a wait for the lease, what that found would be stale.
	ConnectAhead bool
}

// Locate asks the providers for their machines, and builds the fleet anew if anything has changed.
func (s *Survey) Locate(t *loop.Task) error {
	s.Record.Members().Migrate(s.Pass.Target)
	if err := s.Machines.Refresh(t, s.Pass.Target); err != nil {
		return err
	}
	return s.Builder.Update(t)
}

// Keepers are where the lease belongs.
func (s *Survey) Keepers() lease.Keepers {
	return lease.Keepers{Anchors: s.Fleet.Anchors, Spare: lease.SpareOf(s.Fleet), Store: s.Machines.Any()}
}

// TakeLease acquires it from the anchors that Locate has found.
func (s *Survey) TakeLease(t *loop.Task) error {
	spare := lease.SpareOf(s.Fleet)
	for _, i := range s.Fleet.Managed[:min(call.FanOut, len(s.Fleet.Managed))] {
		if s.ConnectAhead && i.Observed.LogsIn && !i.Excluded() && !slices.Contains(s.Fleet.Anchors, i) && i != spare {
			t.Go(func(t *loop.Task) {
				t.Sleep(anchorsHeadStart)
				_ = i.Connect(t) // The instance keeps the error.
			})
		}
	}
	return s.Lease.Acquire(t, s.Keepers())
}

// ExtendLease takes the lease, and the record, to anchors whose machines are new.
func (s *Survey) ExtendLease(t *loop.Task) {
	s.Lease.Extend(t, s.Fleet.Anchors)
	s.Control.Abort(s.Record.Commit(t, report.Place{}))
}

// Run reads every host and pool.
func (s *Survey) Run(t *loop.Task) error {
	for {
		if err := s.readUntilAgreed(t); err != nil {
			return err
		}
		// A run with another manifest, or one whose anchors' machines are being replaced, has its claims elsewhere.
		rival := s.Lease.RivalOn(t, s.Fleet.Managed)
		if rival == nil || s.Control.Begun() || !s.Lease.MayWait(t.Now()) {
			return nil
		}
		s.Lease.GiveWay(t, *rival)
		if s.Control.Interrupted() {
			return control.ErrEnded
		}
		if err := s.TakeLease(t); err != nil {
			return err
		}
	}
}

// readUntilAgreed starts from the best guess, and reads again in the rare case that
// the guess was wrong. Rendering needs indexes, and only the hosts know those for sure.
func (s *Survey) readUntilAgreed(t *loop.Task) error {
	s.guessRecord()
	// A record, a rename and a new epoch each call for another.
	const maxReadings = 6
	for range maxReadings {
		if err := s.Locate(t); err != nil {
			return err
		}
		if s.Control.Begun() {
			s.ExtendLease(t)
		}
		s.readFleet(t)
		if err := s.awaitRemoved(t); err != nil {
			return err
		}
		newRecord, err := s.adoptRecord()
		if err != nil {
			return err
		}
		if s.Builder.Current() {
			s.judgeMoves()
			s.followRenames(t)
		}
		s.markMaintenance()
		s.Builder.judgeMembers()
		sameLayout := s.Builder.Current()
		outranked := s.outrank(t)
		if !sameLayout || outranked || newRecord && (s.Machines.Any() || s.missedALedger()) {
			continue
		}
		if s.Control.Interrupted() {
			return control.ErrEnded
		}
		for _, g := range s.Fleet.Groups {
			s.Builder.judge().WarnOfAssumed(g)
		}
		s.inheritDrains()
		s.Fleet.SpareUnits()
		s.Fleet.InheritDebts()
		s.inheritPast(t)
		s.Pools.SpareKept(s.Fleet)
		if err := s.readLeaves(t); err != nil {
			return err
		}
		return s.refuseStrangers()
	}
	return s.Report.Problem(report.Place{}, run.PhasePreflight, "the hosts' ledgers do not agree on the instances' indexes").WithHint("pin them with `index:`")
}

func (s *Survey) outrank(t *loop.Task) bool {
	var recorded uint64
	if !s.Record.Written() {
		recorded = s.Record.Epoch()
	}
	return s.Lease.Outrank(t, recorded, s.Fleet)
}

func (s *Survey) readFleet(t *loop.Task) {
	s.Pools.Survey(t)
	read := 0
	announce := func(t *loop.Task) {
		s.Report.Waiting(report.Place{}, run.PhasePreflight, t.Now().Add(call.SettleWindow), "the hosts to be read (%d of %d)", read, len(s.Fleet.Managed))
	}
	announce(t)
	stopAnnouncing := t.Every(time.Second, announce)
	loop.Each(t, s.Fleet.LedgerHosts(), call.FanOut, func(t *loop.Task, i *instance.Instance) {
		if !s.Control.Interrupted() {
			s.connectAndRead(t, i)
		}
		read++
	})
	stopAnnouncing(t)
	s.Report.Waited(report.Place{}, run.PhasePreflight)
	for _, i := range s.Fleet.Managed {
		i.Result().Disrupted = false // What a failed turn left has now been seen.
	}
	s.Fleet.SurveyedAt = t.Now()
}

func (s *Survey) connectAndRead(t *loop.Task, i *instance.Instance) {
	if err := i.Connect(t); err == nil {
		s.Reader.Read(t, i)
	}
}

// Subjects are the instances that the pass is about.
func (s *Survey) Subjects() (subjects []*instance.Instance) {
	if s.Pass.Errand == "" {
		return s.Fleet.Reported()
	}
	for i := range s.Fleet.All() {
		if len(s.Pass.ErrandsOf(i.Group())) > 0 && i.Selected() && !i.Wanted.Removed {
			subjects = append(subjects, i)
		}
	}
	return subjects
}

// Skipped counts the hosts that the pass needed and could not reach.
func (s *Survey) Skipped() int {
	needed := s.Fleet.All()
	if s.Pass.Errand != "" {
		needed = slices.Values(s.Subjects())
	}
	names := map[string]bool{}
	for i := range needed {
		if i.Unreachable() && !i.Excluded() {
			names[i.Name] = true
		}
	}
	return len(names)
}

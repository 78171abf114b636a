// Package rollout takes a group through its batches, and starts turns as the window, the budget, the floor and the gates allow.
package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/bake"
	"github.com/fleetplan/fleetplan/internal/engine/call"
	"github.com/fleetplan/fleetplan/internal/engine/control"
	"github.com/fleetplan/fleetplan/internal/engine/gates"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/logs"
	"github.com/fleetplan/fleetplan/internal/engine/pass"
	"github.com/fleetplan/fleetplan/internal/engine/record"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/engine/update"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/planner"
)

// Updater makes the turns.
type Updater interface {
	Stage(*loop.Task, *instance.Instance, planner.Instance) error
	NewTurn(update.Group, *instance.Instance, planner.Instance) *update.Turn
}

// Pools say who is in service.
type Pools interface {
	Read(*loop.Task, []*instance.Instance) error
	Standing(*instance.Instance) roster.Standing
	MayBeServing(*instance.Instance) bool
	SubstituteServes(*instance.Instance) bool
	AbsentFrom(*instance.Instance) []string
}

// Checker asks an instance that is not in flight.
type Checker interface {
	ObserveHealth(*loop.Task, *instance.Instance)
	ObserveLast(*loop.Task, *instance.Instance)
}

// Verifier says what is wrong with an instance, if anything.
type Verifier interface {
	Trouble(*instance.Instance) string
}

// Moves end the round when machines have come or gone.
type Moves interface {
	NoticeMove(group string)
	NoticeAutoscaler(*loop.Task)
}

// Lease holds hosts ahead of their turns.
type Lease interface {
	gates.Lease
	Reserve(*loop.Task, []*instance.Instance)
	Unreserve(*loop.Task, *instance.Group)
}

// History shows which groups are under way.
type History interface {
	Rolling(group string, rolling bool)
}

// Roller is what the rollouts of one pass share.
type Roller struct {
	Fleet    *instance.Fleet
	Updater  Updater
	Baker    *bake.Baker
	Pools    Pools
	Checker  Checker
	Verifier Verifier
	Moves    Moves
	History  History
	Drains   record.Drains
	Clusters record.Clusters
	Accounts *Accounts
	Pace     *Pace
	Lease    Lease
	Control  *control.Control
	Report   *report.Reporter
	// LastClosing, if set, runs while a group's last batch closes its ledgers, unless a bake follows.
	LastClosing func(*loop.Task)

	// busyHosts have a turn in flight, so that groups which go side by side take turns on them.
	busyHosts map[string]bool
}

// rollout is one group's way through the batches of one round.
type rollout struct {
	with    *Roller
	pass    pass.Pass
	plan    planner.Group
	group   *instance.Group
	account *account

	queue    *queue
	gates    *gates.Keeper
	evidence evidence
	early    earlyLook
	order    order
	// lastLook is shared by the turns that check the floor together.
	lastLook loop.Shared
	// opened is the number of the latest batch that has begun.
	opened int
	// unbaked are the turns that have succeeded since the last bake.
	unbaked []*slot
}

// Update takes all batches but those that delete.
func (with *Roller) Update(t *loop.Task, request pass.Pass, planned planner.Group) {
	r := with.newRollout(request, planned, false)
	r.evidence.at = with.Fleet.SurveyedAt
	r.roll(t)
}

// Delete takes the batches that delete.
func (with *Roller) Delete(t *loop.Task, request pass.Pass, planned planner.Group) {
	with.newRollout(request, planned, true).roll(t)
}

func (with *Roller) newRollout(request pass.Pass, planned planner.Group, deletions bool) *rollout {
	if with.busyHosts == nil {
		with.busyHosts = map[string]bool{}
	}
	r := &rollout{
		with: with, pass: request, plan: planned, group: with.Fleet.Group(planned.Name), account: with.Accounts.of(planned.Name),
		queue: &queue{slides: planned.Window == planner.Sliding && !request.Pacing.Supervised(), launches: map[int]int{}},
		order: order{promoted: map[string]bool{}},
	}
	r.gates = gates.NewKeeper(with.Fleet, r.group, with.Report, with.Lease, r.forming)
	for at, batch := range planned.Batches {
		if (batch.Kind == planner.DeleteBatch) != deletions {
			continue
		}
		for _, work := range batch.Instances {
			turn := with.Updater.NewTurn(turnGates{r.gates, r.queue, r}, with.Fleet.Find(work.ID), work)
			r.queue.waiting = append(r.queue.waiting, &slot{turn: turn, batch: batch, number: at + 1})
		}
	}
	return r
}

func (r *rollout) over() bool { return r.with.Control.RoundOver() }

func (r *rollout) broken(s *slot) bool { return r.with.Pools.Standing(s.instance()) == roster.Broken }

func (r *rollout) roll(t *loop.Task) {
	q := r.queue
	r.with.History.Rolling(r.plan.Name, true)
	for !r.over() {
		t.Until(func() bool {
			return r.over() || len(q.returned) > 0 && q.slides && !r.mayGoOnUnsynced() || len(q.inFlight) == 0 || q.room() > 0
		})
		r.awaitClosing(t)
		if len(q.inFlight) == 0 || q.slides {
			r.resync(t)
		}
		r.bake(t)
		if q.empty() {
			break
		}
		if !r.over() && r.inSync() && q.room() > 0 {
			r.advance(t)
		}
		r.with.Lease.Unreserve(t, r.group)
	}
	t.Until(func() bool { return len(q.inFlight)+len(q.closing) == 0 })
	r.early.await(t)
	r.resync(t)
	r.bake(t)
	r.with.History.Rolling(r.plan.Name, false)
}

// advance starts as many candidates as may go. If none may, it waits for a reason to try again.
func (r *rollout) advance(t *loop.Task) {
	slots := r.prepare(t)
	if len(slots) == 0 {
		return
	}
	ended := r.queue.ended
	slots = r.clear(t, slots)
	if len(slots) == 0 || ended != r.queue.ended {
		return
	}
	// A slow gate, or a turn that ended meanwhile, may have outdated the evidence.
	r.look(t)
	if r.over() || !r.inSync() {
		return
	}
	slots = r.withinCapacity(t, slots)
	if len(slots) > 0 && !r.over() {
		r.launch(t, slots)
	}
}

// prepare returns the next turns, with their uploads in place and fresh evidence.
func (r *rollout) prepare(t *loop.Task) []*slot {
	r.rolesLast(t)
	r.leaderLast()
	if r.queue.room() <= 0 {
		return nil
	}
	open := r.openBatch(t)
	if !open {
		return nil
	}
	r.stage(t, r.queue.candidates())
	r.look(t)
	if r.over() {
		return nil
	}
	r.warnOfBreakage(instancesOf(r.repairsFirst()))
	slots := r.queue.candidates()
	if len(r.queue.returned) > 0 && !r.forming() {
		slots = slices.DeleteFunc(slots, func(s *slot) bool { return !r.broken(s) })
	}
	if slices.ContainsFunc(slots, func(s *slot) bool { return !s.instance().Progress.Staged }) {
		return nil
	}
	return slots
}

// clear returns those of the turns that the floor and the gates let go, with their drains recorded.
func (r *rollout) clear(t *loop.Task, slots []*slot) []*slot {
	slots = r.withinCapacity(t, slots)
	if len(slots) == 0 {
		return nil
	}
	asked := t.Now()
	slots, shut := r.throughGates(t, slots)
	reordered := r.leaderLast()
	if reordered {
		return nil
	}
	if len(slots) == 0 {
		yielded := r.yield(t, shut)
		if !yielded && !r.over() {
			r.awaitPermission(t, shut, asked)
		}
		return nil
	}
	r.gates.Opened()
	if err := r.recordIntent(t, slots); err != nil {
		r.with.Control.Abort(err)
		return nil
	}
	return slots
}

// openBatch says whether the batch at the head of the queue may go on.
func (r *rollout) openBatch(t *loop.Task) bool {
	slots := r.queue.candidates()
	next := slots[0]
	if next.number <= r.opened {
		return true
	}
	var names []string
	for _, s := range slots {
		names = append(names, s.instance().Name)
	}
	question := fmt.Sprintf("Go on with batch %d of %d of %s (%s)?", next.number, len(r.plan.Batches), r.plan.Name, report.List(names))
	open := r.with.Pace.open(t, r.pass, next.batch, question)
	if open {
		r.opened = next.number
	}
	return open
}

func (r *rollout) stage(t *loop.Task, slots []*slot) {
	loop.Each(t, slots, call.FanOut, func(t *loop.Task, s *slot) {
		if r.over() {
			return
		}
		err := r.with.Updater.Stage(t, s.instance(), s.turn.Work())
		if s.instance().Pending() {
			err = r.with.Report.Problem(s.turn.Place(), run.PhaseMachine, "the provider no longer lists its machine")
		}
		if err == nil {
			err = s.turn.Prepare(t)
		}
		if err != nil {
			r.queue.remove(s)
			r.conclude(s, err)
		}
	})
}

// recordDrains writes the intent to drain to the anchors, ahead of the drain.
func (r *rollout) recordDrains(t *loop.Task, slots []*slot) error {
	drains := r.with.Drains
	if !slices.ContainsFunc(slots, func(s *slot) bool { return s.turn.Drains() && !drains.Recorded(s.instance().ID) }) {
		return nil
	}
	// The record grows with the fleet, so a large one is written for many batches at a time.
	const writesPerGroup = 50
	ahead := r.queue.waiting[:min(len(r.queue.waiting), len(r.group.Instances)/writesPerGroup)]
	for _, s := range slices.Concat(slots, ahead) {
		if s.turn.Drains() {
			drains.Intend(s.instance().ID)
		}
	}
	return drains.Commit(t, r.group.Place())
}

func (r *rollout) launch(t *loop.Task, slots []*slot) {
	batch := &run.Batch{Number: slots[0].number, Of: len(r.plan.Batches), Kind: slots[0].batch.Kind}
	batch.Part = r.queue.launch(slots)
	r.order.rolesKnown = false
	for _, s := range slots {
		batch.Instances = append(batch.Instances, s.instance().ID)
	}
	r.with.Report.Tell(r.group.Place(), run.Event{Type: run.BatchStarted, Batch: batch})
	for _, s := range slots {
		i := s.instance()
		i.Progress.InFlight, r.with.busyHosts[i.HostKey] = true, true
		t.Go(func(t *loop.Task) { r.take(t, s) })
	}
}

// take is one turn, from its launch to its end.
func (r *rollout) take(t *loop.Task, s *slot) {
	host := s.instance().HostKey
	ending, err := s.turn.Take(t, r.watch(s.batch))
	// A sliding window admits at any moment, and must know by then whether the turn has failed.
	if ending == update.Closing && (r.queue.slides || s.turn.Readdressed()) {
		ending, err = update.Concluded, s.turn.Finish(t)
	}
	if s.turn.Readdressed() {
		r.with.Moves.NoticeMove(r.plan.Name)
	}
	if err != nil {
		// The budget is spent first, or others would leave while the logs are read.
		r.spend(s.instance(), s.turn.Place().Instance, s)
		logs.Explain(t, r.with.Report, s.instance(), err)
	}
	r.queue.end(s, ending)
	i := s.instance()
	i.Progress.InFlight = false
	if err == nil && ending != update.Postponed && !s.turn.Work().Passive() {
		i.Result().Returned = r.queue.ended
	}
	if ending == update.Closing {
		ending, err = update.Concluded, s.turn.Finish(t)
		r.queue.closing = slices.DeleteFunc(r.queue.closing, func(other *slot) bool { return other == s })
	}
	delete(r.with.busyHosts, host)
	if ending == update.Concluded {
		r.conclude(s, err)
	}
}

func (r *rollout) watch(batch planner.Batch) update.Watch {
	watch := update.Watch{Max: time.Duration(batch.WatchMS[1]) * time.Millisecond}
	if r.pass.Soak {
		watch.Min, watch.Soak = time.Duration(batch.WatchMS[0])*time.Millisecond, time.Duration(r.plan.MinHealthyMS)*time.Millisecond
	}
	return watch
}

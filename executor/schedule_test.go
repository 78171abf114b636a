package executor_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/sim"
	"github.com/fleetplan/fleetplan/internal/store"
	"github.com/fleetplan/fleetplan/manifest"
)

var schedules = flag.Int("schedules", 150, "how many random schedules to run")

// TestRandomSchedules holds the promises against random manifests and faults.
// A subtest's name is its seed, so -run replays it.
func TestRandomSchedules(t *testing.T) {
	for seed := range *schedules {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSchedule(uint64(seed))
			simulate(t, s.shop(), s.play)
		})
	}
}

type schedule struct {
	*rand.Rand
	size, canaries, width, budget, floor int
}

func newSchedule(seed uint64) *schedule {
	s := &schedule{Rand: rand.New(rand.NewPCG(seed, 0))}
	s.size = 1 + s.IntN(9)
	s.canaries, s.width, s.budget, s.floor = s.IntN(3), 1+s.IntN(4), s.IntN(3), s.IntN(s.size)
	return s
}

func (s *schedule) pick(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s *schedule) shop() shop {
	var hosts []string
	for i := range s.size {
		hosts = append(hosts, fmt.Sprintf("{name: web%d, az: %s}", i, s.pick("z1", "z1", "z2")))
	}
	return shop{
		hosts: strings.Join(hosts, ", "), noPool: s.IntN(4) == 0, top: hooks,
		group: s.pick("", "", "gates: [{name: quorum, run: safe, timeout: 1m}],"),
		job:   s.pick("", "force_handlers: false,"),
		update: fmt.Sprintf("canaries: %d, max_in_flight: %d, max_failures: %d, min_available: %d, window: %s, min_healthy_time: %s, "+
			"canary_watch_time: 0s-20s, update_watch_time: 1s-20s", s.canaries, s.width, s.budget, s.floor, s.pick("batch", "sliding"), s.pick("0s", "1s")),
	}
}

func (s *schedule) play(story *story) {
	story.Leaving = s.capacityChecker(story)
	state := store.NewMemory()
	for range 1 + s.IntN(3) {
		s.injectFaults(story)
		version := s.pick("2", "2", "3")
		run := story.command(version)
		if s.IntN(2) == 0 {
			run.Store = state
		}
		run.Machine, run.opts.LockWait = s.pick("here", "there"), time.Minute
		killAt := s.IntN(120 * s.size)
		run.Before = func(any) {
			if run.Requests == killAt {
				run.Kill()
			}
		}
		if s.checkBudget(story, run.deploy()); run.result.Outcome == executor.Succeeded {
			story.expectAllServe(version)
		}
		if story.Failed() {
			story.Fatal(story.shop.yaml(), "\n", run.log())
		}
	}

	story.Behave, story.StepFails, story.PoolFails, story.Mishap, story.Gate = nil, nil, nil, nil, nil
	rerun := story.command("2")
	rerun.opts.LockWait = time.Minute
	rerun.deploy().expect(executor.Succeeded)
	story.expectAllServe("2")
	if story.HookRuns["migrate"] == 0 || story.HookRuns["announce"] == 0 {
		story.Errorf("a hook was lost: %v", story.HookRuns)
	}
	story.deploy("2").expect(executor.Succeeded).expectBatches()
	if story.Failed() {
		story.Log(story.shop.yaml(), "\n", rerun.log())
	}
}

func (s *schedule) injectFaults(story *story) {
	rarely := func() func() bool {
		rate := []float64{0, 0, 0.02, 0.2}[s.IntN(4)]
		return func() bool { return s.Float64() < rate }
	}
	badStart, badStep, badPool, badLink, shut := rarely(), rarely(), rarely(), rarely(), rarely()
	story.Behave = func(*sim.Instance, string) sim.Behaviour {
		if badStart() {
			return []sim.Behaviour{{Start: 30 * time.Second}, {NeverHealthy: true}, {Stale: true}}[s.IntN(3)]
		}
		return sim.Behaviour{}
	}
	story.StepFails = func(*sim.Instance, manifest.Step) bool { return badStep() }
	story.PoolFails = func(*sim.Instance, fleet.PoolState) bool { return badPool() }
	story.Gate = func(string, []fleet.Member) fleet.Verdict { return fleet.Verdict{Open: !shut()} }
	story.Mishap = func() sim.Mishap {
		if badLink() && s.IntN(4) == 0 {
			return sim.Mishap(1 + s.IntN(4))
		}
		return sim.NoMishap
	}
}

// capacityChecker watches the fleet alone, and believes nothing that the executor says.
func (s *schedule) capacityChecker(story *story) func(*sim.Operator, *sim.Instance) {
	return func(_ *sim.Operator, leaving *sim.Instance) {
		out := story.names(outOfService)
		if left := s.size - len(out) - 1; left < s.floor {
			story.Errorf("at %s %s leaves %d in service, below the floor of %d; out: %v", story.Elapsed(), leaving.Name, left, s.floor, out)
		}
		if len(out)+1 > max(s.canaries, s.width)+s.budget {
			story.Errorf("at %s %s leaves although %v are out", story.Elapsed(), leaving.Name, out)
		}
	}
}

func (s *schedule) checkBudget(story *story, run *command) {
	var canaries []string
	spent, over := 0, false
	for _, event := range run.events {
		switch {
		case event.Type == executor.BatchStarted && over:
			story.Errorf("%v started after the budget was spent", event.Batch.Instances)
		case event.Type == executor.BatchStarted && event.Batch.Kind == "canary":
			canaries = append(canaries, event.Batch.Instances...)
		case event.Type == executor.Failed && event.Instance != "":
			spent++
			over = over || spent > s.budget || slices.Contains(canaries, event.Instance)
		}
	}
}

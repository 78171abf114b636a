package executor_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/internal/driver/sim"
	"github.com/fleetplan/fleetplan/manifest"
)

func TestRollsInBatchesAndThenRests(t *testing.T) {
	simulate(t, shop{hosts: `"web[01:30]"`, update: "max_in_flight: 5"}, func(s *story) {
		s.deploy("2").expect(executor.Succeeded).expectBatches(1, 5, 5, 5, 5, 5, 4)
		if s.mostOut != 5 {
			t.Errorf("%d were out at once, want 5", s.mostOut)
		}
		s.expectAllServe("2")
		s.deploy("2").expect(executor.Succeeded).expectBatches()
		s.expectNames("restarted twice", func(i *sim.Instance) bool { return i.Restarts != 1 }, "")
	})
}

func TestSlidingWindowDoesNotWaitForTheSlowest(t *testing.T) {
	took := map[string]time.Duration{}
	for _, window := range []string{"batch", "sliding"} {
		simulate(t, shop{update: "max_in_flight: 3, window: " + window}, func(s *story) {
			s.misbehave(sim.Behaviour{Start: 2 * time.Minute}, "web02", "web05")
			began := s.Elapsed()
			s.deploy("2").expect(executor.Succeeded)
			if took[window] = s.Elapsed() - began; s.mostOut != 3 {
				t.Errorf("%s: %d were out at once, want 3", window, s.mostOut)
			}
		})
	}
	if took["batch"] < 4*time.Minute || took["sliding"] > 3*time.Minute {
		t.Errorf("two slow starts should add up in batches and overlap in a window: %v", took)
	}
}

func TestFailedCanaryEndsTheRolloutWhateverTheBudget(t *testing.T) {
	simulate(t, shop{update: "max_in_flight: 5, max_failures: 100%"}, func(s *story) {
		s.misbehave(sim.Behaviour{NeverHealthy: true}, "web01")
		s.deploy("2").expect(executor.RolloutFailed).expectBatches(1)
		s.expectNames("drained", (*sim.Instance).Drained, "web01")
	})
}

func TestAVersionReadBeforeAFailedTurnIsNotReported(t *testing.T) {
	simulate(t, shop{}, func(s *story) {
		s.misbehave(sim.Behaviour{NeverHealthy: true}, "web01")
		instances := s.deploy("2").expect(executor.RolloutFailed).result.Instances
		if failed, other := instances[0].Versions["app"], instances[1].Versions["app"]; failed != "" || other != "1" {
			t.Errorf("the canary is said to run %q, and the next %q", failed, other)
		}
	})
}

func TestEveryPhaseSpendsOneBudget(t *testing.T) {
	failStep := func(name string) func(*story, []string) {
		return func(s *story, victims []string) {
			s.StepFails = func(i *sim.Instance, step manifest.Step) bool {
				return step.Name == name && slices.Contains(victims, i.Name)
			}
		}
	}
	failPool := func(state driver.PoolState) func(*story, []string) {
		return func(s *story, victims []string) {
			s.PoolFails = func(i *sim.Instance, to driver.PoolState) bool {
				return to == state && slices.Contains(victims, i.Name)
			}
		}
	}
	for _, c := range []struct {
		phase executor.Phase
		fail  func(*story, []string)
	}{
		{executor.PhaseDrain, failPool(driver.Draining)},
		{executor.PhaseDrain, failStep("quiesce")},
		{executor.PhaseStep, failStep("agent")},
		{executor.PhaseHandler, failStep("restart")},
		{executor.PhaseWatch, func(s *story, v []string) { s.misbehave(sim.Behaviour{NeverHealthy: true}, v...) }},
		{executor.PhaseLiveVersion, func(s *story, v []string) { s.misbehave(sim.Behaviour{Stale: true}, v...) }},
		{executor.PhaseEnable, failPool(driver.Enabled)},
	} {
		t.Run(string(c.phase), func(t *testing.T) {
			simulate(t, shop{update: "max_in_flight: 2, max_failures: 1"}, func(s *story) {
				c.fail(s, []string{"web02", "web06"})
				run := s.deploy("2").expect(executor.RolloutFailed).expectBatches(1, 2, 2, 2)
				if got := run.result.Failures; len(got) != 2 || got[0].Phase != c.phase || got[1].Phase != c.phase {
					t.Errorf("failures: %+v", got)
				}
				s.Behave, s.StepFails, s.PoolFails = nil, nil, nil
				s.deploy("2").expect(executor.Succeeded)
				s.expectAllServe("2")
			})
		})
	}
}

func TestSoakCatchesAProcessThatDies(t *testing.T) {
	simulate(t, shop{update: "min_healthy_time: 30s"}, func(s *story) {
		s.misbehave(sim.Behaviour{CrashAfter: 20 * time.Second}, "web01")
		s.deploy("2").expect(executor.RolloutFailed).expectBatches(1).expectSaid("did not stay healthy for 30s")
	})
}

func TestACrashAfterTheWatchStopsLaterBatches(t *testing.T) {
	simulate(t, shop{noPool: true}, func(s *story) {
		s.misbehave(sim.Behaviour{CrashAfter: 12 * time.Second}, "web01")
		s.deploy("2").expect(executor.RolloutFailed).expectSaid("others are broken: web01")
		s.expectNames("restarted", restarted, "web01 web02 web03")
	})
}

func TestAnOutageThatLaterTurnsMendIsToldOnce(t *testing.T) {
	simulate(t, shop{noPool: true}, func(s *story) {
		s.afterRestartOf("web01", func() {
			for _, name := range []string{"web06", "web07", "web08", "web09", "web10"} {
				s.instance(name).Crash()
			}
		})
		run := s.deploy("2").expect(executor.Succeeded)
		run.expectSaid("next in line: web06, web07, web08, web09, web10 (web06: unhealthy")
		if times := strings.Count(run.log(), "broken since the run began"); times != 1 {
			t.Errorf("it was told %d times", times)
		}
	})
}

func TestOneThatWasBrokenBeforeTheRunIsNoNews(t *testing.T) {
	simulate(t, shop{noPool: true}, func(s *story) {
		for _, name := range []string{"web03", "web06", "web07", "web08", "web09"} {
			s.instance(name).Crash()
		}
		if said := s.deploy("2").expect(executor.Succeeded).log(); strings.Contains(said, "broken since the run began") {
			t.Error(said)
		}
	})
}

func TestFloorSplitsBatchesAndCountsExcludedHosts(t *testing.T) {
	simulate(t, shop{update: "max_in_flight: 4, min_available: 7"}, func(s *story) {
		s.instance("web10").Crash()
		run := s.command("2")
		run.opts.Exclude = []string{"web10"}
		run.deploy().expect(executor.Succeeded).expectBatches(1, 2, 2, 2, 2)
		if s.mostOut != 3 {
			t.Errorf("%d were out at once, want 3", s.mostOut)
		}
	})
}

func TestFloorThatNothingCanRestoreHaltsAtOnce(t *testing.T) {
	simulate(t, shop{update: "min_available: 9"}, func(s *story) {
		s.instance("web10").Crash()
		run, began := s.command("2"), s.Elapsed()
		run.opts.Exclude = []string{"web10"}
		run.deploy().expect(executor.Refused).expectBatches().expectSaid("min_available (9)")
		if took := s.Elapsed() - began; took > 5*time.Second {
			t.Errorf("halted after %s", took)
		}
	})
}

func TestBrokenInstancesAreRepairedFirst(t *testing.T) {
	simulate(t, shop{update: "max_in_flight: 3"}, func(s *story) {
		s.instance("web07").Crash()
		s.instance("web09").Crash()
		s.Leaving = func(_ *sim.Operator, i *sim.Instance) {
			if !s.instance("web07").InService() || !s.instance("web09").InService() {
				t.Errorf("%s left before the repairs were done", i.Name)
			}
		}
		s.deploy("2").expect(executor.Succeeded).expectBatches(1, 1, 3, 3, 2)
	})
}

func TestGateSplitsABatchAndHaltsWhenItStaysShut(t *testing.T) {
	simulate(t, shop{update: "max_in_flight: 5", group: "gates: [{name: quorum, run: safe, timeout: 1m}],"}, func(s *story) {
		s.Gate = func(_ string, leaving []driver.Member) driver.Verdict { return driver.Verdict{Open: len(leaving) <= 2} }
		var parts [][2]int
		for _, event := range s.deploy("2").expect(executor.Succeeded).expectBatches(1, 2, 2, 1, 2, 2).events {
			if event.Batch != nil {
				parts = append(parts, [2]int{event.Batch.Number, event.Batch.Part})
			}
		}
		if want := [][2]int{{1, 0}, {2, 1}, {2, 2}, {2, 3}, {3, 1}, {3, 2}}; !slices.Equal(parts, want) {
			t.Errorf("batches and their parts: %v, want %v", parts, want)
		}

		s.Gate = func(string, []driver.Member) driver.Verdict { return driver.Verdict{Why: "a replica lags"} }
		s.deploy("3").expect(executor.RolloutFailed).expectBatches().expectSaid("a replica lags")

		run := s.command("3")
		run.opts.SkipGates = []string{"quorum"}
		run.deploy().expect(executor.Succeeded).expectBatches(1, 5, 4)
	})
}

func TestNothingLeavesUntilTheGroupIsBackInSync(t *testing.T) {
	for _, window := range []string{"batch", "sliding"} {
		simulate(t, shop{update: "window: " + window, group: "gates: [{name: quorum, run: safe}],"}, func(s *story) {
			var syncedAt time.Duration
			s.Changed = func(*sim.Instance) { syncedAt = s.Elapsed() + time.Minute }
			s.Gate = func(_ string, leaving []driver.Member) driver.Verdict {
				return driver.Verdict{Open: len(leaving) > 0 || s.Elapsed() >= syncedAt}
			}
			s.Leaving = func(_ *sim.Operator, i *sim.Instance) {
				if s.Elapsed() < syncedAt {
					t.Errorf("%s: %s left while the last one was catching up", window, i.Name)
				}
			}
			if s.deploy("2").expect(executor.Succeeded); s.Elapsed() < syncedAt {
				t.Errorf("%s: the run ended before the group was in sync", window)
			}
		})
	}
}

func TestADrainThatAReloadForgotIsMadeAgain(t *testing.T) {
	simulate(t, shop{update: "canary_watch_time: 1m-2m"}, func(s *story) {
		s.After(20*time.Second, s.ForgetDrains)
		s.After(25*time.Second, func() { s.expectNames("drained", (*sim.Instance).Drained, "web01") })
		s.deploy("2").expect(executor.Succeeded).expectSaid("forgot the drain")
	})
}

func TestStopLetsInstancesInFlightFinish(t *testing.T) {
	simulate(t, shop{update: "max_in_flight: 3"}, func(s *story) {
		run, stop := s.command("2"), make(chan struct{})
		run.opts.Stop = stop
		run.onEvent = func(e executor.Event) {
			if e.Type == executor.Drained && e.Instance == "web/web03" {
				close(stop)
			}
		}
		run.deploy().expect(executor.Interrupted)
		s.expectNames("restarted", restarted, "web01 web02 web03 web04")
		s.expectNames("out of service", outOfService, "")
	})
}

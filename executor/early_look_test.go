package executor_test

import (
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/internal/driver/sim"
)

// quickShop has nothing between a watch that may pass at once and the next batch.
var quickShop = shop{noPool: true, hosts: `"web[01:05]"`, update: "max_in_flight: 2, canary_watch_time: 0s-1m, update_watch_time: 0s-1m"}

func (s *story) afterRestartOf(name string, do func()) {
	s.Stepped = func(_ *sim.Operator, i *sim.Instance, apply driver.Apply, _ driver.Outcome) {
		if i.Name == name && apply.Step.Name == "restart" {
			do()
		}
	}
}

// useHealthChecks makes a look take so many round trips.
func (s *story) useHealthChecks(n int) {
	s.text = strings.Replace(s.shop.yaml(), "health: [", "health: ["+strings.Repeat(`{tcp: "127.0.0.1:80"}, `, n-1), 1)
}

func TestTheLookAtTheOthersSharesTheWatchsRoundTrips(t *testing.T) {
	simulate(t, quickShop, func(s *story) {
		const checks = 10
		s.Durations.Start = 0
		s.useHealthChecks(checks)
		s.deploy("2").expect(executor.Succeeded)

		var restartedAt, gap time.Duration
		s.afterRestartOf("web03", func() { restartedAt = s.Elapsed() })
		s.Stepping = func(_ *sim.Operator, i *sim.Instance, _ driver.Apply) {
			if i.Name == "web04" && gap == 0 {
				gap = s.Elapsed() - restartedAt
			}
		}
		s.deploy("3").expect(executor.Succeeded).expectBatches(1, 2, 2)
		if trips := gap / s.Durations.Request; trips < checks || trips >= 2*checks {
			t.Errorf("%d round trips between two batches, and one look takes %d", trips, checks)
		}
	})
}

func TestWhatABatchBreaksStopsTheNext(t *testing.T) {
	for name, c := range map[string]struct{ start, breaksAfter time.Duration }{
		"by its last step":           {0, 0},
		"while it is still starting": {100 * time.Millisecond, 90 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, quickShop, func(s *story) {
				s.Durations.Start = c.start
				s.afterRestartOf("web03", func() { s.After(c.breaksAfter, s.instance("web01").Crash) })
				run := s.deploy("2").expect(executor.RolloutFailed).expectBatches(1, 2)
				run.expectSaid("others are broken: web01")
				run.expectSaid("counts as out: unhealthy")
			})
		})
	}
}

func TestAnAnswerFromBeforeASlowLookDoesNotStand(t *testing.T) {
	simulate(t, quickShop, func(s *story) {
		s.Durations.Start = 0
		s.useHealthChecks(20) // The others are asked the one that they were deployed with.
		s.afterRestartOf("web01", func() { s.After(10*s.Durations.Request, s.instance("web05").Crash) })
		s.Leaving = func(_ *sim.Operator, i *sim.Instance) {
			if i.Name == "web02" && !s.instance("web05").Healthy() {
				t.Error("web02 left while web05 was broken")
			}
		}
		s.deploy("2").expect(executor.Succeeded)
	})
}

func TestALargeGroupIsLookedAtOnceBetweenBatches(t *testing.T) {
	large := quickShop
	large.hosts = `"web[01:90]"`
	simulate(t, large, func(s *story) {
		s.Durations.Start = 0
		s.useHealthChecks(20)
		s.deploy("2").expect(executor.Succeeded)

		var between bool
		s.afterRestartOf("web03", func() { between = true })
		s.Stepping = func(_ *sim.Operator, i *sim.Instance, _ driver.Apply) { between = between && i.Name != "web04" }
		run, asked := s.command("3"), 0
		run.Answered = func(host string, _ any, _ error) {
			if between && host == "web90" {
				asked++
			}
		}
		run.deploy().expect(executor.Succeeded)
		if asked != 20 {
			t.Errorf("web90 was asked %d times between two batches, and has 20 checks", asked)
		}
	})
}

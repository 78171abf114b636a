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

func TestTheLookAtTheOthersSharesTheWatchsRoundTrips(t *testing.T) {
	simulate(t, quickShop, func(s *story) {
		const checks = 10
		s.Durations.Start = 0
		s.text = strings.Replace(s.shop.yaml(), "health: [", "health: ["+strings.Repeat(`{tcp: "127.0.0.1:80"}, `, checks-1), 1)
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
		"while it is still starting": {time.Second, 900 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, quickShop, func(s *story) {
				s.Durations.Start = c.start
				s.afterRestartOf("web03", func() { s.After(c.breaksAfter, s.instance("web01").Crash) })
				s.deploy("2").expect(executor.RolloutFailed).expectBatches(1, 2).expectSaid("others are broken: web01")
			})
		})
	}
}

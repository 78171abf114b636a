package executor_test

import (
	"slices"
	"testing"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/manifest"
)

func TestWhatAResumeBreaksIsSeen(t *testing.T) {
	const followed = "then: {run: rebalance}"
	for name, c := range map[string]struct {
		keys, breaks string
		batches      []int
		rebalances   bool
	}{
		"of a turn":      {"scope: instance", "resume", []int{1}, false},
		"of the rollout": {followed, "resume", []int{1, 2, 2}, false},
		"or its then":    {followed, "rebalance", []int{1, 2, 2}, true},
	} {
		t.Run(name, func(t *testing.T) {
			paused := quickShop
			paused.group = "pauses: [{name: alerts, run_on: lb, pause: {run: pause}, resume: {run: resume}, " + c.keys + "}],"
			simulate(t, paused, func(s *story) {
				var asked []string
				s.Durations.Start = 0
				s.Asked = func(_ string, check manifest.Check) bool {
					if asked = append(asked, check.Run.Shell); check.Run.Shell == c.breaks {
						s.instance("web01").Crash()
					}
					return true
				}
				run := s.deploy("2").expect(executor.RolloutFailed).expectBatches(c.batches...)
				run.expectSaid("no answer")
				if c.keys == followed && !c.rebalances {
					run.expectSaid("the then of alerts did not run")
				}
				if slices.Contains(asked, "rebalance") != c.rebalances {
					t.Errorf("asked %q", asked)
				}
			})
		})
	}
}

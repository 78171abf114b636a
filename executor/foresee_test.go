package executor_test

import (
	"context"
	"strings"
	"testing"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/planner"
)

func TestAFloorThatTheFirstBatchCannotKeepRunsNoHook(t *testing.T) {
	simulate(t, shop{hosts: "web1, web2, web3", update: "min_available: 2", top: `before: [{name: migrate, run: migrate}],`}, func(s *story) {
		s.instance("web3").Crash()
		run := s.command("2")
		run.opts.Exclude = []string{"web3"}
		run.deploy().expect(executor.Refused).expectSaid("fewer than min_available (2)")
		s.expectRunsOf(map[string]int{"migrate": 0})

		// A repair of the broken one makes room, so that is not refused.
		s.deploy("2").expect(executor.Succeeded)
	})
}

func TestAShutGateIsWarnedOfBeforeThePromptAndAHookMayOpenIt(t *testing.T) {
	simulate(t, shop{hosts: "web1, web2", group: `gates: [{name: schema, run: ready}], before: [{name: migrate, run: migrate}],`}, func(s *story) {
		s.Gate = func(string, []driver.Member) driver.Verdict {
			return driver.Verdict{Open: s.HookRuns["migrate"] > 0, Why: "the schema is old"}
		}
		run, asked := s.command("2"), ""
		run.opts.Confirm = func(context.Context, *planner.Plan) (bool, error) {
			asked = run.log()
			return true, nil
		}
		run.deploy().expect(executor.Succeeded)
		if !strings.Contains(asked, "gate schema is shut for web1 now (the schema is old)") {
			t.Errorf("before the prompt it said:\n%s", asked)
		}
	})
}

func TestRepeatedStopsGoOnAlongTheRamp(t *testing.T) {
	simulate(t, shop{hosts: `"web[01:20]"`, update: "canaries: 1, max_in_flight: [10%, 50%, 100%]"}, func(s *story) {
		for _, version := range []string{"2", "3"} {
			for _, size := range []int{1, 2, 10, 7} {
				stage := s.command(version)
				stage.opts.StopAfterBatches = 1
				stage.deploy().expectBatches(size)
			}
			s.expectAllServe(version)
		}
	})
}

func TestARefusalForCapacitySaysWhyAnInstanceIsOut(t *testing.T) {
	simulate(t, shop{hosts: "web1, web2, web3", update: "min_available: 2"}, func(s *story) {
		s.instance("web3").Crash()
		run := s.command("2")
		run.opts.Exclude = []string{"web3"}
		run.deploy().expect(executor.Refused).expectSaid("counts as out: the live version cannot be read")
	})
}

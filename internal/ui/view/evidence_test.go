package view

import (
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/executor/run"
)

func TestTheChartHasBothSidesOnOneScale(t *testing.T) {
	side := func(bad int64) run.Traffic { return run.Traffic{Requests: 1000, Bad: bad} }
	p := &page{}
	p.chart(&executor.Evidence{
		Updated: run.Traffic{Requests: 3000, Bad: 110}, Old: run.Traffic{Requests: 2000, Bad: 10}, ElapsedMS: 15_000,
		Windows: []run.Window{{Updated: side(0), Old: side(0)}, {Updated: side(40)}, {Updated: side(70), Old: side(10)}},
	})
	const want = `    new     ▁▁▁▅▅▅███   3.7%  110 of 3,000
    old     ▁▁▁   ▂▂▂   0.5%  10 of 2,000
            3 windows in 15s; a full bar is 7%
`
	if p.String() != want {
		t.Errorf("got\n%swant\n%s", p.String(), want)
	}
}

func TestEachOfSeveralAnalysesHasALiveLine(t *testing.T) {
	now, live := time.Unix(0, 0), Style{}.Live(func() (int, int) { return 60, 24 })
	live.Event(executor.Event{
		Time: now, Type: executor.Waiting, Group: "web", Phase: executor.PhaseBake, Deadline: now.Add(time.Minute), Message: "baking web01: …",
		Evidence: &[]executor.Evidence{{Summary: "errors 5% of 900, old 0% of 2,700"}, {Summary: "slow 1% of 900, old 1% of 2,700"}},
	})
	if got := live.Tick(now); !strings.HasSuffix(got, "web: baking  1m left\n    web: errors 5% of 900, old 0% of 2,700\n    web: slow 1% of 900, old 1% of 2,700\n") {
		t.Errorf("got %q", got)
	}
}

func TestAFailedAnalysisFitsATerminal(t *testing.T) {
	failure := executor.Failure{
		Group: "web", Phase: executor.PhaseBake, Message: "web1 failed 132 of 1,499 requests (8.8%); the 3 old instances failed 0.18%",
		Logs: "GET / 500\nGET /cart 500",
		Hint: "deploy a fix, or roll back; this revision goes on only with --skip-analysis errors",
		Evidence: &executor.Evidence{
			Analysis: "errors", Verdict: run.VerdictFailed, Updated: run.Traffic{Requests: 1499, Bad: 132}, Old: run.Traffic{Requests: 4501, Bad: 8},
		},
	}
	p := &page{Style: Style{Width: 80}}
	text, _ := describe(executor.Event{Type: executor.Failed, Failure: &failure}, time.Time{})
	p.line(text)
	p.failures([]executor.Failure{failure})
	const want = `errors failed: 8.8% of requests bad, against 0.18% on the old version

  From the instance that did worst:
    logs    GET / 500
            GET /cart 500

  web (bake): web1 failed 132 of 1,499 requests (8.8%);
    the 3 old instances failed 0.18%
    hint    deploy a fix, or roll back;
            this revision goes on only with --skip-analysis errors
`
	if p.String() != want {
		t.Errorf("got\n%swant\n%s", p.String(), want)
	}
}

func TestAFailByMaxRateDoesNotBlameTheComparison(t *testing.T) {
	got := bothRates(executor.Evidence{Updated: run.Traffic{Requests: 100, Bad: 18}, Old: run.Traffic{Requests: 100, Bad: 19}, MaxRate: new(0.02)})
	if want := "18% of requests bad, above the max_rate of 2%"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

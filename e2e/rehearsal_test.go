package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

// rehearsedStory is what a rehearsal and a real deploy must agree on.
type rehearsedStory struct {
	Outcome, Reason string
	Batches         [][]string
	Failed          map[string]string
	Statuses        map[string]string
}

func TestRehearsalForetellsTheRealRoll(t *testing.T) {
	t.Parallel()
	s := newShop(t, 8)
	s.set("/update/max_in_flight", "2")
	s.set("/update/max_failures?", "1")
	s.set("/update/min_available?", "6")

	// The first failure is tolerated, and makes the floor split the batches after it. The second ends the run.
	rehearsal := s.command("rehearse", "--json", "-v", "version="+newVersion, "--fault", "failing-step=later@web03", "--fault", "failing-step=restart@web06").exits(0)
	wantUntouched(t, s.web...)
	foretold, stayOut, mostOut := readRehearsal(t, rehearsal)

	fail(s.web[2], "step")
	fail(s.web[5], "handler")
	deploy := s.deploy(newVersion).exits(1)
	wantEqual(t, "the real roll, against its rehearsal", readDeploy(t, deploy), foretold)
	wantEqual(t, "batches", foretold.Batches, [][]string{{"web01"}, {"web02", "web03"}, {"web04"}, {"web05"}, {"web06"}})
	wantEqual(t, "out at the end", stayOut, []string{"web03", "web06"})
	s.lb.wantOut(stayOut...)
	s.lb.wantPeakAtMost(mostOut)
}

func readDeploy(t *testing.T, deploy *run) rehearsedStory {
	t.Helper()
	story := rehearsedStory{Batches: deploy.batches(), Failed: deploy.failedPhases(), Statuses: map[string]string{}}
	for _, instance := range deploy.result().Instances {
		story.Statuses[instance.ID] = instance.Status
	}
	for line := range strings.Lines(deploy.stdout.String()) {
		var e struct {
			Result *struct{ Outcome, Reason string }
		}
		if json.Unmarshal([]byte(line), &e) == nil && e.Result != nil {
			story.Outcome, story.Reason = e.Result.Outcome, e.Result.Reason
		}
	}
	return story
}

func readRehearsal(t *testing.T, rehearsal *run) (story rehearsedStory, stayOut []string, mostOut int) {
	t.Helper()
	var report struct {
		Scenarios []struct {
			Outcome, Reason string
			MostOut         int `json:"most_out"`
			Batches         []struct{ Instances []string }
			Failures        []failure
			Groups          []struct {
				Instances []struct {
					ID, Status string
					States     []struct{ State string }
				}
			}
		}
	}
	if err := json.Unmarshal([]byte(rehearsal.stdout.String()), &report); err != nil {
		t.Fatal(err)
	}
	scenario := report.Scenarios[0]
	story = rehearsedStory{Outcome: scenario.Outcome, Reason: scenario.Reason, Failed: map[string]string{}, Statuses: map[string]string{}}
	for _, batch := range scenario.Batches {
		var hosts []string
		for _, id := range batch.Instances {
			hosts = append(hosts, hostOf(id))
		}
		story.Batches = append(story.Batches, hosts)
	}
	for _, f := range scenario.Failures {
		story.Failed[hostOf(f.Instance)] = f.Phase
	}
	for _, instance := range scenario.Groups[0].Instances {
		story.Statuses[instance.ID] = instance.Status
		if instance.States[len(instance.States)-1].State == "down" {
			stayOut = append(stayOut, hostOf(instance.ID))
		}
	}
	return story, stayOut, scenario.MostOut
}

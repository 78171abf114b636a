package executor_test

import (
	"testing"

	"github.com/fleetplan/fleetplan/executor"
)

// A wait holds until its subject's next event, so progress and status would show one that nothing ends.
func TestAnUploadIsNotAwaitedOnceItIsDone(t *testing.T) {
	simulate(t, shop{top: "before: [{name: migrate, run: migrate}],"}, func(s *story) {
		awaited, uploads := map[string]bool{}, 0
		for _, event := range s.deploy("2").expect(executor.Succeeded).events {
			if event.Type == executor.BatchStarted && len(awaited) > 0 {
				t.Fatalf("batch %d began with uploads awaited on %v", event.Batch.Number, awaited)
			}
			if delete(awaited, event.Instance); event.Type == executor.Waiting && event.Phase == executor.PhaseStage {
				awaited[event.Instance] = true
				uploads++
			}
		}
		if uploads != 10 {
			t.Errorf("%d uploads, want 10", uploads)
		}
	})
}

package view

import (
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/executor"
)

func instances(ids []string, like executor.InstanceResult) []executor.InstanceResult {
	var all []executor.InstanceResult
	for _, like.ID = range ids {
		all = append(all, like)
	}
	return all
}

func failedRun() *executor.Result {
	result := &executor.Result{Deployment: "orders", Outcome: executor.RolloutFailed, Reason: "4 instances of api failed, and max_failures is 0"}
	for _, id := range ids(3, 5) {
		result.Failures = append(result.Failures, executor.Failure{
			Group: "api", Instance: id, Job: "order-api", Phase: executor.PhaseWatch, Message: "not healthy after 3m",
			Probe: &executor.FailedProbe{RanOn: strings.TrimPrefix(id, "api/"), Asked: "GET http://127.0.0.1:8080/health", Answer: "503 Service Unavailable\nwarming up\n"},
			Hint:  "if it only needs longer, raise update_watch_time",
		})
	}
	result.Failures = append(result.Failures, executor.Failure{
		Group: "api", Instance: "api/api06", Job: "order-api", Phase: executor.PhaseHandler,
		Message: "restart: exit status 1", Output: "\x1b[31mJob failed.\x1b[0m\r\n\x1b[2J\x1b[HSee the journal.\a\n",
	})
	result.Instances = append(result.Instances, instances(ids(1, 2), executor.InstanceResult{Status: executor.StatusUpdated})...)
	result.Instances = append(result.Instances, instances(ids(3, 6), executor.InstanceResult{Status: executor.StatusFailed, Drained: true})...)
	result.Instances = append(result.Instances, instances(ids(7, 30), executor.InstanceResult{Status: executor.StatusUntouched})...)
	return result
}

func TestResults(t *testing.T) {
	const again = "fleetplan deploy manifest.yml -o ops.yml"
	deployed := func(result *executor.Result) string { return Style{}.Rolled(Deploy, result, 83*time.Second, again) }
	running := func(version string) map[string]string { return map[string]string{"order-api": version} }

	golden(t, "failed", deployed(failedRun()))
	golden(t, "succeeded", deployed(&executor.Result{Deployment: "orders", Outcome: executor.Succeeded, Instances: append(
		instances(ids(1, 28), executor.InstanceResult{Status: executor.StatusUpdated, Versions: running("1.10"), Unverified: []string{"agent"}}),
		executor.InstanceResult{ID: "api/api29", Status: executor.StatusUnchanged, Versions: running("1.10")},
		executor.InstanceResult{ID: "api/api30", Status: executor.StatusExcluded, Versions: running("1.9")},
	)}))
	golden(t, "refused", deployed(&executor.Result{Deployment: "orders", Outcome: executor.Refused, Reason: "the preflight failed", Failures: []executor.Failure{
		{Group: "api", Instance: "api/api07", Phase: executor.PhasePreflight, Message: "unreachable: connection refused", Hint: "--skip-unreachable goes on without it"},
	}}))
	golden(t, "interrupted", deployed(&executor.Result{Deployment: "orders", Outcome: executor.Interrupted, Instances: []executor.InstanceResult{
		{ID: "api/api01", Status: executor.StatusUpdated},
		{ID: "api/api02", Status: executor.StatusUnfinished, Drained: true},
		{ID: "api/api03", Status: executor.StatusUntouched},
	}}))
	golden(t, "differs", Style{}.Verified(&executor.Result{
		Deployment: "orders", Outcome: executor.Differs, Reason: "1 difference",
		Failures: []executor.Failure{{Group: "api", Instance: "api/api02", Job: "order-api", Phase: executor.PhaseLiveVersion, Message: "runs 1.9, not 1.10"}},
		Instances: []executor.InstanceResult{
			{ID: "api/api01", Status: executor.StatusUnchanged, Versions: running("1.10")},
			{ID: "api/api02", Status: executor.StatusFailed, Versions: running("1.9")},
		},
	}))
}

func TestColourChangesNoText(t *testing.T) {
	for _, render := range []func(Style) string{
		func(s Style) string { return s.Plan(ordersPlan()) },
		func(s Style) string { return s.Rolled(Deploy, failedRun(), time.Second, "fleetplan deploy m.yml") },
	} {
		plain, coloured := render(Style{}), render(Style{Color: true})
		if plain == coloured || strings.Contains(plain, "\x1b") || escapes.ReplaceAllString(coloured, "") != plain {
			t.Errorf("plain:\n%s\ncoloured:\n%q", plain, coloured)
		}
	}
}

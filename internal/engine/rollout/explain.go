package rollout

import (
	"cmp"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/instance"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/roster"
)

// tooFewServe is the problem of a group in which no turn may start.
func (r *rollout) tooFewServe(phase run.Phase, why string) error {
	r.explainBroken()
	return r.with.Report.Problem(r.group.Place(), phase, "%s", why).WithHint("%s", r.capacityHint())
}

// explainBroken says what was seen of the first few that are out, unless their failure has been reported.
func (r *rollout) explainBroken() {
	const most = 3
	told := 0
	for _, i := range r.group.Instances {
		if why := r.with.Verifier.Trouble(i); why != "" && told < most && !i.Result().Disrupted && r.with.Pools.Standing(i) == roster.Broken {
			r.with.Report.Warn(i.Place(), "counts as out: %s", why)
			told++
		}
	}
}

// warnOfBreakage names those that broke while they waited. Their turns may mend them, and nothing else would tell of the outage.
func (r *rollout) warnOfBreakage(broken []*instance.Instance) {
	if len(broken) == 0 {
		return
	}
	var names []string
	for _, i := range broken {
		names = append(names, i.Name)
	}
	why := cmp.Or(r.with.Verifier.Trouble(broken[0]), "it is not in service")
	r.with.Report.Warn(r.group.Place(), "broken since the run began, and so next in line: %s (%s: %s)", report.List(names), names[0], why)
}

func (r *rollout) capacityHint() string {
	hint := "repair them; --exclude takes a dead host off the count for max_failures, but for min_available you must lower the floor"
	for _, i := range r.group.Instances {
		if i.Wanted.Parked {
			return i.Name + " is in maintenance, which counts against min_available until its undrain; if others are out, " + hint
		}
	}
	return hint
}

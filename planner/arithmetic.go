package planner

import (
	"fmt"
	"strings"
	"time"

	"github.com/fleetplan/fleetplan/manifest"
)

// autoFactor times the longest recorded start-up is an auto watch.
const autoFactor = 3

// canaryCount is the size of a group's first batch, or 0 for no canaries.
func canaryCount(update manifest.Update, size int) int {
	if update.Canaries.N <= 0 {
		return 0
	}
	return max(1, update.Canaries.Floor(size))
}

// rampSize is the size of a group's nth batch after its canaries, counted from 0.
func rampSize(update manifest.Update, n, size int) int {
	return max(1, update.MaxInFlight[min(n, len(update.MaxInFlight)-1)].Floor(size))
}

// sums shows how each percentage came to be a count.
func sums(update manifest.Update, size int) (lines []string) {
	show := func(key string, count manifest.Count, result int) {
		if count.Percent {
			lines = append(lines, fmt.Sprintf("%s: %s of %d = %d", key, count, size, result))
		}
	}
	if update.Canaries.N > 0 {
		show("canaries", update.Canaries, canaryCount(update, size))
	}
	for i, count := range update.MaxInFlight {
		show("max_in_flight", count, rampSize(update, i, size))
	}
	show("max_failures", update.MaxFailures, update.MaxFailures.Floor(size))
	show("min_available", update.MinAvailable, update.MinAvailable.Ceil(size))
	return lines
}

// resolveWatches gives auto watches their MAX, and says where that comes from.
func (c *compiler) resolveWatches(group *manifest.Group, update *manifest.Update) (lines []string) {
	var longest Start
	for _, job := range group.Jobs {
		if start := c.have.Starts[group.ID(job.Name)]; start.Took > longest.Took {
			longest = start
		}
	}
	source := fmt.Sprintf("%s (%s on %s)", brief(longest.Took), longest.Instance, longest.On)
	resolve := func(key string, watch *manifest.Watch) {
		switch learnt := (autoFactor * longest.Took).Round(time.Second); {
		case !watch.Auto && longest.Took > watch.Max*2/3:
			c.warnf("%s: %s ends at %s, and a start-up has taken %s", group.Name, key, brief(watch.Max), source)
		case !watch.Auto:
		case longest.Took == 0:
			lines = append(lines, fmt.Sprintf("%s: auto = %s, the default, since no slow start-up is on record", key, brief(watch.Max)))
		case learnt <= watch.Max:
			lines = append(lines, fmt.Sprintf("%s: auto = %s, the default, since the longest start-up is only %s", key, brief(watch.Max), source))
		default:
			watch.Max = learnt
			lines = append(lines, fmt.Sprintf("%s: auto = %s, %d times the longest start-up, %s", key, brief(learnt), autoFactor, source))
		}
	}
	if update.Canaries.N > 0 {
		resolve("canary_watch_time", &update.CanaryWatch)
	}
	resolve("update_watch_time", &update.UpdateWatch)
	return lines
}

// brief writes five minutes as 5m, and not as 5m0s.
func brief(d time.Duration) string {
	if d > 0 && d%time.Minute == 0 {
		return strings.TrimSuffix(d.String(), "0s")
	}
	return d.String()
}

// watchTotal is the least and the most time that the group spends in watches, if every batch leaves whole.
func watchTotal(group Group) (total [2]int64) {
	for _, batch := range group.Batches {
		if !batch.Instances[0].Passive() {
			total[0] += max(batch.WatchMS[0], group.MinHealthyMS)
			total[1] += batch.WatchMS[1] + group.MinHealthyMS
		}
	}
	return total
}

// worstCaseOut supposes that the whole failure budget is spent just before each batch.
func worstCaseOut(group Group) int {
	var worst, repairs, earlier, stretch int
	for i, batch := range group.Batches {
		if batch.Instances[0].Passive() {
			continue
		}
		if i > 0 && !batch.Continues(group.Batches[i-1]) {
			stretch = 0
		}
		stretch += len(batch.Instances)
		inFlight := len(batch.Instances)
		if group.Window == Sliding && batch.Kind != CanaryBatch {
			inFlight = min(batch.MaxInFlight, stretch)
		}
		failed := 0
		if batch.Kind != CanaryBatch {
			earlier += len(batch.Instances)
			failed = min(group.MaxFailures, earlier-inFlight)
		}
		if batch.Repair {
			repairs += len(batch.Instances)
		} else {
			worst = max(worst, min(inFlight+failed, group.Size-group.MinAvailable))
		}
	}
	return max(worst, repairs)
}

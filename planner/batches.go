package planner

import (
	"cmp"
	"slices"

	"github.com/fleetplan/fleetplan/internal/natural"
	"github.com/fleetplan/fleetplan/internal/roster"
	"github.com/fleetplan/fleetplan/manifest"
)

// candidate is an instance with work, before it has a batch.
type candidate struct {
	work     Instance
	standing roster.Standing
	zone     string
	rank     int
}

// batcher cuts a group's candidates into batches, as if each batch succeeded.
type batcher struct {
	update   manifest.Update
	size     int
	capacity roster.Capacity

	batches []Batch
	ramp    int
	// blocked is the first instance that the floor will not let go.
	blocked string
}

func (b *batcher) cut(candidates []candidate) {
	b.order(candidates)
	firstAdoption := slices.IndexFunc(candidates, func(c candidate) bool { return c.work.Action == Adopt })
	if firstAdoption < 0 {
		firstAdoption = len(candidates)
	}
	queue, adoptions := candidates[:firstAdoption], candidates[firstAdoption:]

	if b.update.Canaries.N > 0 && len(queue) > 0 {
		limit := b.batchSize(b.update.Canaries)
		canaries := alike(queue, limit)
		for left := canaries; len(left) > 0; {
			left = left[b.add(CanaryBatch, left, limit):]
		}
		queue = queue[len(canaries):]
	}
	for _, rest := range [][]candidate{queue, adoptions} {
		for len(rest) > 0 {
			limit := b.batchSize(b.update.MaxInFlight[min(b.ramp, len(b.update.MaxInFlight)-1)])
			b.ramp++
			rest = rest[b.add(UpdateBatch, alike(rest, limit), limit):]
		}
	}
}

// order puts broken instances first and adoptions, which prove nothing, last.
// The sort is stable, so names keep their natural order.
func (b *batcher) order(candidates []candidate) {
	floorNeedsUnproven := b.capacity.Working <= b.capacity.Floor
	urgency := func(c candidate) int {
		switch {
		case c.work.Action == Adopt:
			return 3
		case c.standing == roster.Broken:
			return 0
		case c.standing == roster.Unproven && floorNeedsUnproven:
			return 1
		default:
			return 2
		}
	}
	slices.SortStableFunc(candidates, func(x, y candidate) int {
		return cmp.Or(cmp.Compare(urgency(x), urgency(y)), cmp.Compare(x.rank, y.rank), natural.Compare(x.zone, y.zone))
	})
}

func (b *batcher) batchSize(count manifest.Count) int { return max(1, count.Floor(b.size)) }

// alike returns the first candidates that may share a batch: broken ones, or those of one zone.
func alike(queue []candidate, limit int) []candidate {
	repair := queue[0].standing == roster.Broken
	n := 1
	for n < min(limit, len(queue)) && (queue[n].standing == roster.Broken) == repair && (repair || queue[n].zone == queue[0].zone) {
		n++
	}
	return queue[:n]
}

// add makes a batch of as many of the candidates as the floor lets go, and returns how many that is.
func (b *batcher) add(kind Kind, candidates []candidate, limit int) int {
	watch := b.update.UpdateWatch
	if kind == CanaryBatch {
		watch = b.update.CanaryWatch
	}
	batch := Batch{
		Kind:        kind,
		Repair:      candidates[0].standing == roster.Broken,
		MaxInFlight: limit,
		WatchMS:     [2]int64{watch.Min.Milliseconds(), watch.Max.Milliseconds()},
	}
	if !batch.Repair {
		batch.Zone = candidates[0].zone
	}
	out := 0
	for _, c := range candidates {
		if c.work.Action != Adopt {
			if !b.capacity.Take(c.standing) {
				break
			}
			out++
		}
		batch.Instances = append(batch.Instances, c.work)
	}
	if len(batch.Instances) == 0 {
		b.blocked = cmp.Or(b.blocked, candidates[0].work.ID)
		batch.Instances = []Instance{candidates[0].work}
	}
	b.capacity.Working += out
	b.batches = append(b.batches, batch)
	return len(batch.Instances)
}

// worstCaseOut supposes that the whole failure budget is spent just before each batch.
func worstCaseOut(group Group) int {
	var worst, repairs, earlier, stretch int
	for i, batch := range group.Batches {
		if batch.Instances[0].Action == Adopt {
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

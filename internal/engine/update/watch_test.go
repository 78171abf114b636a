package update

import (
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/executor/run"
	"github.com/fleetplan/fleetplan/internal/engine/lease"
	"github.com/fleetplan/fleetplan/internal/engine/report"
	"github.com/fleetplan/fleetplan/internal/loop"
)

type lostWhen func() bool

func (l lostWhen) Lost() bool { return l() }

func TestWatch(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		watch Watch
		// health has a sign for each second, and the last stays: healthy (+), not (-), the old version (v), or the lease lost (!).
		health        string
		startup, ends time.Duration
		failure       string
	}{
		"at once":                        {Watch{Max: 5 * s}, "+", 0, 0, ""},
		"not before Min":                 {Watch{Min: 3 * s, Max: 5 * s}, "+", 0, 3 * s, ""},
		"just at Max":                    {Watch{Max: 2 * s}, "--+", 2 * s, 2 * s, ""},
		"too late":                       {Watch{Max: 2 * s}, "---+", 0, 2 * s, "not healthy after 2s: down"},
		"the old version":                {Watch{Max: 2 * s}, "v", 0, 2 * s, "after 2s old"},
		"a soak may outlast Max":         {Watch{Max: 2 * s, Soak: 4 * s}, "--+", 2 * s, 6 * s, ""},
		"a relapse starts the soak anew": {Watch{Max: 2 * s, Soak: 4 * s}, "+-+", 2 * s, 6 * s, ""},
		"a relapse after Max":            {Watch{Max: 2 * s, Soak: 4 * s}, "+++-+", 0, 3 * s, "came up, but did not stay healthy for 4s: down"},
		"a relapse before Min":           {Watch{Min: 2 * s, Max: 3 * s}, "+-", 0, 3 * s, "came up, but did not stay healthy: down"},
		"a lost lease":                   {Watch{Min: 4 * s, Max: 5 * s}, "+!", 0, s, lease.ErrLost.Error()},
	} {
		virtually(t, func(task *loop.Task) {
			start, failure := task.Now(), ""
			sign := func() byte { return c.health[min(int(task.Now().Sub(start)/s), len(c.health)-1)] }
			problems := map[byte]*report.Problem{'-': {Phase: run.PhaseWatch, Message: "down"}, 'v': {Phase: run.PhaseLiveVersion, Message: "old"}}
			held := lostWhen(func() bool { return sign() == '!' })
			decided := false
			startup, err := c.watch.run(task, report.New(time.Now, strings.Clone), report.Place{}, held, func(decides bool) *report.Problem {
				if decided {
					t.Errorf("%s: went on after a look that was to end it", name)
				}
				decided = decides && problems[sign()] == nil
				return problems[sign()]
			})
			if decided != (err == nil) {
				t.Errorf("%s: a deciding look passed: %t, but it ended with %v", name, decided, err)
			}
			if err != nil {
				failure = err.Error()
			}
			if ends := task.Now().Sub(start); startup != c.startup || ends != c.ends || failure != c.failure {
				t.Errorf("%s: started in %s and ended at %s with %q, want %s, %s and %q", name, startup, ends, failure, c.startup, c.ends, c.failure)
			}
		})
	}
}
func virtually(t *testing.T, story func(*loop.Task)) {
	t.Helper()
	if err := loop.Run(loop.Virtual(time.Unix(0, 0)), story); err != nil {
		t.Fatal(err)
	}
}

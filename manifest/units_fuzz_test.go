package manifest

import "testing"

func FuzzDurationsAndCounts(f *testing.F) {
	for _, seed := range []string{"0", "1h30m", "5s-3m", "5000-180000", " 1.5s - 2s ", "-1s", "9223372036854775807", "0-auto", "1,10%,25%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if duration, err := ParseDuration(text); err == nil {
			if again, err := ParseDuration(duration.String()); err != nil || again != duration || duration < 0 || duration > maxDuration {
				t.Fatalf("%q gives %s, which reads back as %s, %v", text, duration, again, err)
			}
		}
		if watch, err := parseWatch(text); err == nil && (watch.Min < 0 || watch.Min > watch.Max || watch.Max > maxDuration) {
			t.Fatalf("%q gives %+v", text, watch)
		}
		ramp, _ := ParseCounts(text)
		for _, count := range ramp {
			if again, err := ParseCount(count.String()); err != nil || again != count || count.N < 1 || count.Percent && count.N > 100 {
				t.Fatalf("%q gives %s, which reads back as %s, %v", text, count, again, err)
			}
		}
	})
}

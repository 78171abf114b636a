package manifest

import (
	"fmt"
	"testing"
)

func TestParseWatch(t *testing.T) {
	for text, want := range map[string]string{
		"5000-180000": "{5s 3m0s false} <nil>",
		"5s - 3m":     "{5s 3m0s false} <nil>",
		"250":         "{250ms 250ms false} <nil>",
		"5s-auto":     "{5s 5m0s true} <nil>",
		"10m-auto":    "{10m0s 10m0s true} <nil>",
		"auto":        "{0s 5m0s true} <nil>",
		"auto-5s":     ".*not a watch time",
		"-5s":         ".*not a watch time",
		"1s-2s-3s":    ".*not a duration",
		"1.5-2":       ".*needs a unit",
		"9000h":       ".*longer than a year",
	} {
		wantLines(t, fmt.Sprint(parseWatch(text)), want)
	}
}

func TestCountsRound(t *testing.T) {
	ramp, err := ParseCounts("2, 25%")
	check(t, err)
	equal(t, "the sizes in 30", fmt.Sprint(ramp[0].Floor(30), ramp[1].Floor(30), ramp[1].Ceil(30)), "2 7 8")
	for _, text := range []string{"", "0", "0%", "101%", "-1", "1.5", "1,", "99999999999"} {
		if _, err := ParseCounts(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzUnits(f *testing.F) {
	for _, seed := range []string{"5000-180000", "5s-3m", "25%", "0", "1h30m", "0s-auto"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if watch, err := parseWatch(text); err == nil && (watch.Min < 0 || watch.Min > watch.Max || watch.Max > maxDuration) {
			t.Errorf("%q gives %v", text, watch)
		}
		if duration, err := ParseDuration(text); err == nil {
			again, err := ParseDuration(duration.String())
			check(t, err)
			equal(t, "the duration read back", again, duration)
		}
		if count, err := ParseCount(text); err == nil {
			again, err := ParseCount(count.String())
			check(t, err)
			equal(t, "the count read back", again, count)
		}
	})
}

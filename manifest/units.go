package manifest

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// maxDuration keeps sums of durations far from overflow.
const maxDuration = 365 * 24 * time.Hour

// ParseCount reads a number of instances, such as 5, or a percentage, such as 25%.
func ParseCount(text string) (Count, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	if !isDigits(digits) {
		return Count{}, fmt.Errorf("%q is not a count; write a whole number or a percentage, such as 5 or 25%%", text)
	}
	n, err := strconv.ParseInt(digits, 10, 32)
	switch {
	case percent && (err != nil || n > 100):
		return Count{}, fmt.Errorf("%s%% is above 100%%", digits)
	case err != nil:
		return Count{}, fmt.Errorf("%s is too large a count", digits)
	}
	return Count{N: int(n), Percent: percent}, nil
}

// ParseCounts reads a ramp of batch sizes, such as 1,10%,25%. None may be zero.
func ParseCounts(text string) ([]Count, error) {
	var ramp []Count
	for part := range strings.SplitSeq(text, ",") {
		count, err := parseBatchSize(part)
		if err != nil {
			return nil, err
		}
		ramp = append(ramp, count)
	}
	return ramp, nil
}

func parseBatchSize(text string) (Count, error) {
	count, err := ParseCount(text)
	if err == nil && count.N == 0 {
		return Count{}, fmt.Errorf("a batch of %s would never finish; the least is 1", count)
	}
	return count, err
}

// String returns c as a manifest writes it.
func (c Count) String() string {
	if c.Percent {
		return strconv.Itoa(c.N) + "%"
	}
	return strconv.Itoa(c.N)
}

// ParseDuration reads a duration such as 500ms, 30s or 1h30m. Only 0 needs no unit.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if isDigits(strings.Replace(text, ".", "", 1)) {
		if strings.Trim(text, "0.") == "" {
			return 0, nil
		}
		return 0, fmt.Errorf("%s needs a unit, such as %[1]sms, %[1]ss or %[1]sm", text)
	}
	duration, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a duration, such as 500ms, 30s or 1h30m", text)
	case duration < 0:
		return 0, fmt.Errorf("%s is negative", text)
	case duration > maxDuration:
		return 0, fmt.Errorf("%s is longer than a year", text)
	}
	return duration, nil
}

const autoWatch = "auto"

// parseWatch reads MIN-MAX, or one value for both. Bare numbers are milliseconds.
func parseWatch(text string) (Watch, error) {
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	low, high = strings.TrimSpace(low), strings.TrimSpace(high)
	if !isRange && low == autoWatch {
		low = "0"
	}
	if low == "" || high == "" || low == autoWatch {
		return Watch{}, fmt.Errorf("%q is not a watch time, such as 5s-3m, 5s-auto or 5000-180000", text)
	}
	first, err := parseWatchEnd(low)
	if err != nil {
		return Watch{}, err
	}
	if high == autoWatch {
		return Watch{Min: first, Max: max(first, defaultWatchTime), Auto: true}, nil
	}
	last, err := parseWatchEnd(high)
	if err != nil {
		return Watch{}, err
	}
	if first > last {
		return Watch{}, fmt.Errorf("MIN (%s) is above MAX (%s)", first, last)
	}
	return Watch{Min: first, Max: last}, nil
}

func parseWatchEnd(text string) (time.Duration, error) {
	if isDigits(text) {
		text += "ms"
	}
	return ParseDuration(text)
}

func isDigits(text string) bool {
	return text != "" && strings.Trim(text, "0123456789") == ""
}

// megabytes gives each unit of a disk's size. All are powers of 1024, as BOSH's MB is.
var megabytes = map[string]int{"": 1, "m": 1, "mb": 1, "mib": 1, "g": 1 << 10, "gb": 1 << 10, "gib": 1 << 10, "t": 1 << 20, "tb": 1 << 20, "tib": 1 << 20}

// parseDiskSize reads a size such as 512 or 10GB, and returns it in MB.
func parseDiskSize(text string) (int, error) {
	const largest = 1 << 30
	text = strings.TrimSpace(text)
	unit := strings.TrimLeft(text, "0123456789")
	digits := strings.TrimSuffix(text, unit)
	scale := megabytes[strings.ToLower(strings.TrimSpace(unit))]
	if digits == "" || scale == 0 {
		return 0, fmt.Errorf("%q is not a size; write a whole number of MB, or one with a unit, such as 10GB", text)
	}
	n, err := strconv.Atoi(digits)
	if err != nil || n > largest/scale {
		return 0, fmt.Errorf("%s is larger than 1024TB", text)
	}
	return n * scale, nil
}

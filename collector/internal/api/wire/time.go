package wire

import (
	"fmt"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/shared/policy"
)

var timeLayouts = []string{
	time.RFC3339Nano, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly,
}

// ParseTime reads a time as people type it: RFC 3339, a date with or without a
// time of day (in now's zone), "now", or a duration with a unit, meaning that
// long ago. Empty text is the zero time.
func ParseTime(text string, now time.Time) (time.Time, error) {
	switch text {
	case "":
		return time.Time{}, nil
	case "now":
		return now, nil
	}
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return t, nil
		}
	}
	// A bare number could as well be a year or a Unix time, so it is refused.
	if d, err := policy.ParseDuration(text); err == nil && strings.ContainsAny(text, "smhdw") {
		return now.Add(-d), nil
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time such as 2h, 2026-03-01 or 2026-03-01T14:00:00Z", text)
}

// ParsePeriod reads the parameters since and until. Its errors are Problems.
func ParsePeriod(sinceText, untilText string, now time.Time) (since, until time.Time, err error) {
	if since, err = ParseTime(sinceText, now); err != nil {
		return since, until, Invalid("since", "%v", err)
	}
	if until, err = ParseTime(untilText, now); err != nil {
		return since, until, Invalid("until", "%v", err)
	}
	return since, until, CheckPeriod(since, until)
}

// CheckPeriod refuses a period that ends before it starts, or that RFC 3339
// cannot express in UTC. Either end may be zero.
func CheckPeriod(since, until time.Time) error {
	for i, t := range []time.Time{since, until} {
		if year := t.UTC().Year(); year < 0 || year > 9999 {
			return Invalid([]string{"since", "until"}[i], "is outside the years 0000 to 9999 in UTC")
		}
	}
	if !since.IsZero() && !until.IsZero() && until.Before(since) {
		return Invalid("until", "is before since")
	}
	return nil
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

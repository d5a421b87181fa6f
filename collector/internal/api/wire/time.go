package wire

import (
	"fmt"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/shared/policy"
)

var timeLayouts = []string{
	time.RFC3339Nano, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04",
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 -0700", time.DateTime, "2006-01-02 15:04", time.DateOnly,
}

// ParseTime reads a time as people type it, or copy it from the console, in any case: RFC 3339, a date, a
// time of day or both (in now's zone, unless UTC follows), "now", or a duration with a unit, meaning that
// long ago. Empty text is the zero time.
func ParseTime(typed string, now time.Time) (time.Time, error) {
	text := strings.ToUpper(strings.Join(strings.Fields(typed), " "))
	switch text {
	case "":
		return time.Time{}, nil
	case "NOW", "JUST NOW":
		return now, nil
	}
	text, utc := strings.CutSuffix(text, "UTC")
	if text = strings.TrimSpace(text); utc {
		now = now.UTC()
	}
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return t, nil
		}
	}
	if t, ok := latestLike(text, now); ok {
		return t, nil
	}
	// A bare number could as well be a year or a Unix time, so it is refused.
	ago := strings.ToLower(strings.ReplaceAll(strings.TrimSuffix(text, "AGO"), " ", ""))
	if d, err := policy.ParseDuration(ago); err == nil && strings.ContainsAny(ago, "smhdw") {
		return now.Add(-d), nil
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time such as 2h, 2026-03-01 or 2026-03-01T14:00:00Z", typed)
}

// latestLike reads a time that lacks its year or its date as the latest such time.
func latestLike(text string, now time.Time) (time.Time, bool) {
	for _, layout := range []string{time.TimeOnly, "15:04", "Jan 2 15:04", "Jan 2"} {
		t, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		month, day, years, days := now.Month(), now.Day(), 0, -1
		if strings.HasPrefix(layout, "Jan") {
			month, day, years, days = t.Month(), t.Day(), -1, 0
		}
		if t = time.Date(now.Year(), month, day, t.Hour(), t.Minute(), t.Second(), 0, now.Location()); t.After(now) {
			t = t.AddDate(years, 0, days)
		}
		return t, true
	}
	return time.Time{}, false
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

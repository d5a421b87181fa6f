package verdict

import (
	"net/http"
	"net/mail"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
)

// maxWait keeps an absurd wait from overflowing.
const maxWait = 365 * 24 * time.Hour

// waitHeaders name the wait outright, the more precise first.
var waitHeaders = []string{"Retry-After-Ms", "X-Ms-Retry-After-Ms", "Grpc-Retry-Pushback-Ms", "Retry-After", "X-Retry-After", "X-Ratelimit-Retry-After"}

// waitField finds the wait in the JSON of Google (RetryInfo), Telegram, Discord, Matrix and their like.
var waitField = regexp.MustCompile(`"retry_?(?:after|delay)_?(ms|seconds)?"\s*:\s*"?([\d.]+[a-z]*)`)

// clock is what a point in time is measured from: the API's own Date, if it gave one, so that its clock need not agree with ours.
func (e *exchange) clock(now time.Time) time.Time {
	if date, err := http.ParseTime(first(e.header, "Date")); err == nil {
		return date
	}
	return now
}

// wait is how long the API asks to be left alone after a failure, or 0.
func (e *exchange) wait(outcome call.Outcome, now time.Time) time.Duration {
	now = e.clock(now)
	for _, name := range waitHeaders {
		if wait := parseWait(first(e.header, name), unitOf(name), now); wait > 0 {
			return wait
		}
	}
	if outcome != call.Transient {
		return 0
	}
	// Quota headers ride on every reply, and explain only one that the quota refused.
	throttled := e.status < http.StatusInternalServerError && e.status != http.StatusRequestTimeout
	wait := e.quotaWait(throttled, now)
	if wait == 0 && throttled {
		if m := waitField.FindStringSubmatch(e.text()); m != nil {
			return parseWait(m[2], unitOf("-"+m[1]), now)
		}
	}
	return wait
}

func (e *exchange) namesWait() bool {
	for _, name := range waitHeaders {
		if first(e.header, name) != "" {
			return true
		}
	}
	return false
}

func unitOf(name string) time.Duration {
	if name = strings.ToLower(name); strings.HasSuffix(name, "-ms") || strings.HasSuffix(name, "-milliseconds") {
		return time.Millisecond
	}
	return time.Second
}

// parseWait reads a count of units, a time since 1970, a date, or a duration such as 6m0s or 00:06:00.
func parseWait(value string, unit time.Duration, now time.Time) time.Duration {
	value = strings.Trim(value, `" `)
	if value == "" {
		return 0
	}
	var wait time.Duration
	// Gateways join a repeated header with commas.
	count, _, _ := strings.Cut(value, ",")
	if number, err := strconv.ParseFloat(strings.TrimSuffix(count, " seconds"), 64); err == nil {
		wait = countedWait(number, unit, now)
	} else if duration, err := time.ParseDuration(count); err == nil {
		wait = duration
	} else if span, err := time.Parse(time.TimeOnly, count); err == nil {
		wait = span.Sub(span.Truncate(24 * time.Hour))
	} else if at, ok := parseDate(value); ok {
		wait = at.Sub(now)
	}
	return min(max(wait, 0), maxWait)
}

// countedWait takes a number that would be decades as a time since 1970, in the unit that makes it recent.
func countedWait(number float64, unit time.Duration, now time.Time) time.Duration {
	seconds := number * unit.Seconds()
	for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
		if epoch := number / perSecond; epoch >= 1e9 && epoch < 1e10 {
			seconds = epoch - float64(now.UnixMilli())/1e3
		}
	}
	if !(seconds > 0) { // also NaN
		return 0
	}
	return time.Duration(min(seconds, maxWait.Seconds()) * float64(time.Second)).Round(time.Millisecond)
}

func parseDate(value string) (time.Time, bool) {
	if at, err := http.ParseTime(value); err == nil {
		return at, true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", time.DateTime} {
		if at, err := time.Parse(layout, value); err == nil {
			return at, true
		}
	}
	at, err := mail.ParseDate(value)
	return at, err == nil
}

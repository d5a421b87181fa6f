package wire

import (
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
)

var now = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"2h": "2026-03-10T10:00:00Z", "1.5d": "2026-03-09T00:00:00Z", "1w": "2026-03-03T12:00:00Z", "now": "2026-03-10T12:00:00Z",
		"2026-03-01": "2026-03-01T00:00:00Z", "2026-03-01T09:30": "2026-03-01T09:30:00Z", "2026-03-01T09:30:00.5+02:00": "2026-03-01T07:30:00.5Z",
		" 2026-03-01  09:30:07 utc ": "2026-03-01T09:30:07Z", "2026-03-01t09:30:00z": "2026-03-01T09:30:00Z", "1d 3h ago": "2026-03-09T09:00:00Z",
		"2H": "2026-03-10T10:00:00Z", "Mar 9 23:15 UTC": "2026-03-09T23:15:00Z", "Dec 31": "2025-12-31T00:00:00Z", "23:15": "2026-03-09T23:15:00Z",
	} {
		got, err := ParseTime(text, now)
		require.NoError(t, err, text)
		require.Equal(t, want, formatTime(got))
	}
	for _, text := range []string{"2026", "-2h", "yesterday", "NaNd", "1e30d", "2026-13-01"} {
		_, err := ParseTime(text, now)
		require.Error(t, err, text)
	}
}

func TestTheConsolesTimeIsUTCWhereverItIsPasted(t *testing.T) {
	got, err := ParseTime("2026-03-01 09:30:00 UTC", now.In(time.FixedZone("", 5*3600)))
	require.NoError(t, err)
	require.Equal(t, "2026-03-01T09:30:00Z", formatTime(got))
}

func TestFilterSurvivesItsURL(t *testing.T) {
	want := CallFilter{
		API: "crm", States: []call.State{call.Failed, call.Skipped}, Owner: "a&b", Workload: "prod/shop", Method: "POST",
		Status: "5xx", Reason: call.ReasonUnsafe, Since: now.Add(-time.Hour), Until: now, Query: "100% 'x'", Exact: true,
	}
	got, err := ParseCallFilter(want.Values(), now)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestBadFilterNamesItsParameter(t *testing.T) {
	for query, parameter := range map[string]string{
		"state=failed,lost": "state", "status=5x": "status", "status=99999": "status", "reason=fate": "reason",
		"since=soon": "since", "since=1h&until=2h": "until", "q=" + strings.Repeat("x", MaxText+1): "q",
	} {
		values, err := url.ParseQuery(query)
		require.NoError(t, err)
		_, err = ParseCallFilter(values, now)
		var problem *Problem
		require.ErrorAs(t, err, &problem, query)
		require.Equal(t, parameter, problem.Parameter)
	}
}

func TestEveryReasonIsExplained(t *testing.T) {
	source, err := os.ReadFile("../../../../shared/call/vocabulary.go")
	require.NoError(t, err)
	declared := regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	require.Len(t, Reasons(), len(declared))
	for _, match := range declared {
		require.Contains(t, explanations, call.Reason(match[1]))
	}
}

func TestPeriodsThatCannotBeWrittenInUTCAreRefused(t *testing.T) {
	for text, valid := range map[string]bool{
		"9999-12-31T23:59:59Z": true, "9999-12-31T23:59:59-05:00": false,
		"0000-01-01T00:00:00Z": true, "0000-01-01T00:00:00+05:00": false,
	} {
		at, err := ParseTime(text, now)
		require.NoError(t, err)
		for _, f := range []CallFilter{{Since: at}, {Until: at}} {
			require.Equal(t, valid, f.Validate("states") == nil, text)
		}
	}
}

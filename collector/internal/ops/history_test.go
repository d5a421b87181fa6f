package ops

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestStatistics(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), as(t, model.Operator)
	start := time.Now().Add(-30 * time.Minute).Truncate(time.Minute).UTC()
	end, zero := start.Add(10*time.Minute), time.Time{}

	refused := attempt(start.Add(2*time.Minute), 503)
	refused.Status, refused.Outcome, refused.Cause, refused.APIFailure = 0, call.NotSent, call.CauseBreakerOpen, false
	rows := []model.Row{attempt(start, 200), attempt(start, 200), attempt(start, 404), attempt(start.Add(2*time.Minute), 503), refused}
	for i, path := range []string{"/users/1", "/users/2?x=1", "/users/3f2a9c1e77", "/v2/a", "/v2/a", "/b", "/c"} {
		row := attempt(start.Add(time.Duration(i)*time.Second), 200)
		row.API, row.Unlisted, row.Method, row.URL = "localhost:8080", true, "GET", "http://localhost:8080"+path
		rows = append(rows, row)
	}
	f.insert(t, rows...)
	f.insert(t, rows...) // a redelivered batch
	require.NoError(t, second(f.o.Archive.RollUp(ctx)))
	require.NoError(t, f.o.Archive.NoteAPIs(ctx, []string{"crm"}, start))
	require.NoError(t, f.o.Archive.InsertBreakerEvents(ctx,
		model.BreakerEvent{ID: call.NewID(), API: "crm", Scope: model.ScopeFleet, Time: start.Add(2 * time.Minute), To: breaker.Open},
		model.BreakerEvent{ID: call.NewID(), API: "crm", Scope: model.ScopeFleet, Time: start.Add(5 * time.Minute), To: breaker.Closed}))
	require.NoError(t, second(f.Retry(ctx, refused.ID, wire.Action{})))

	apis, err := f.APIs(ctx, zero, zero)
	require.NoError(t, err)
	require.Len(t, apis, 3)
	crm := apis[0]
	require.Equal(t, wire.Traffic{Calls: 5, Errors: 3, APIFailures: 1, FastFails: 1, ErrorRate: 0.6, P50MS: 100, P95MS: 100, P99MS: 100}, crm.Traffic)
	require.EqualValues(t, 1, crm.Backlog)
	require.Equal(t, new(0.1), crm.DrainSeconds)
	require.False(t, crm.Breaker.Breach, "3 minutes are not 2% of a week, however new the API")
	require.Zero(t, apis[1].Traffic)
	require.True(t, apis[2].Unlisted)
	requireCode(t, wire.CodeNotFound, second(f.API(ctx, "nothing", zero, zero)))

	series, err := f.Series(ctx, "crm", start, end)
	require.NoError(t, err)
	var calls []int64
	for _, point := range series.Points {
		calls = append(calls, point.Calls)
	}
	require.Equal(t, []int64{3, 0, 2, 0, 0, 0, 0, 0, 0, 0}, calls)
	series, err = f.Series(ctx, "crm", time.Date(1, 2, 3, 0, 0, 0, 0, time.UTC), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
	require.NoError(t, err)
	require.LessOrEqual(t, len(series.Points), maxPoints+1)

	report, err := f.Report(ctx, start, end)
	require.NoError(t, err)
	require.Len(t, report.Items, 2)
	require.Equal(t, new(40.0), report.Items[0].Success)
	require.True(t, report.Items[0].Breach)
	require.InDelta(t, 30, report.Items[0].OpenPercent, 0.001)
	require.Nil(t, report.Items[1].Availability)

	timeline, err := f.Timeline(ctx, "crm", start.Add(3*time.Minute), end)
	require.NoError(t, err)
	require.Equal(t, []string{"open 2m0s", "closed 5m0s"}, lengths(timeline.Breaker))
	require.Equal(t, []string{"unknown 7m0s"}, lengths(timeline.Health))

	hosts, err := f.Unlisted(ctx, zero, zero)
	require.NoError(t, err)
	require.Len(t, hosts, 1)
	require.Equal(t, []wire.Endpoint{
		{Method: "GET", Path: "/users/{id}", Calls: 3}, {Method: "GET", Path: "/v2/a", Calls: 2}, {Method: "GET", Path: "/b", Calls: 1},
	}, hosts[0].Endpoints)
	pasted := parsePolicy(t, "version: 1\napis:\n"+hosts[0].Snippet)
	require.NotNil(t, pasted.Match(&url.URL{Scheme: "http", Host: "localhost:8080", Path: "/users/1"}))
}

func TestTheTotalTakesInWhatTheListLeavesOut(t *testing.T) {
	t.Parallel()
	f, ctx, at := newFixture(t), as(t, model.Viewer), time.Now().Add(-time.Minute)
	gone := attempt(at, 503)
	gone.API = "gone"
	rows := []model.Row{gone}
	for i := range maxUnlisted + 1 {
		row := attempt(at, 200)
		row.API, row.Unlisted = fmt.Sprint("host-", i), true
		rows = append(rows, row)
	}
	f.insert(t, rows...)
	require.NoError(t, second(f.o.Archive.RollUp(ctx)))
	overview, err := f.Overview(ctx, time.Time{}, time.Time{})
	require.NoError(t, err)
	require.Len(t, overview.APIs, 3+maxUnlisted, "gone is there for its undelivered write")
	require.Equal(t, wire.Traffic{Calls: maxUnlisted + 2, Errors: 1, APIFailures: 1, ErrorRate: 1.0 / (maxUnlisted + 2)}, overview.Total)
}

func lengths(spans []wire.Span) (text []string) {
	for _, span := range spans {
		text = append(text, fmt.Sprint(span.State, " ", span.To.Sub(span.From)))
	}
	return text
}

func TestOverrideEndsOnTimeInTheTimeline(t *testing.T) {
	start := time.Unix(1_700_000_000, 0)
	held := model.BreakerEvent{Time: start.Add(time.Minute), To: breaker.Open, Forced: true, Until: start.Add(3 * time.Minute)}
	spans := period{start, start.Add(time.Hour)}.breakerSpans([]model.BreakerEvent{held})
	require.Equal(t, []string{"closed 1m0s", "open 2m0s", "closed 57m0s"}, lengths(spans))
}

func TestOverridesAreCheckedAndLastAnHourByDefault(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), as(t, model.Admin)
	requireCode(t, wire.CodeNotFound, second(f.Override(ctx, "erp", wire.Override{State: "open"})))
	for _, o := range []wire.Override{{State: "half_open"}, {State: "open", For: "0s"}, {State: "open", For: "-1h"}, {State: "open", For: "366d"}} {
		requireCode(t, wire.CodeInvalid, second(f.Override(ctx, "crm", o)))
	}
	require.Zero(t, f.count(t, "breaker_transitions"))
	require.NoError(t, second(f.Override(ctx, "crm", wire.Override{State: "open"})))
	require.EqualValues(t, 1, f.count(t, "breaker_transitions WHERE until = time + INTERVAL 1 HOUR"))
}

func TestSecretPathsAreNotShown(t *testing.T) {
	p := parsePolicy(t, `{version: 1, apis: [{name: hook, match: ["https://localhost/services/T0P/*"], record: {redact_path: true}}]}`)
	require.Equal(t, []string{"https://localhost/[REDACTED]"}, settingsOf(p.API("hook")).Match)
}

func TestMinutesTellFailuresFastFailsAndForcedOpensApart(t *testing.T) {
	t.Parallel()
	f, at := newFixture(t), time.Now()
	rows := []model.Row{attempt(at, 503)}
	for _, cause := range []call.Cause{call.CauseBreakerOpen, call.CauseBreakerOpen, call.CauseForcedOpen, call.CauseForcedOpen, call.CauseForcedOpen} {
		row := attempt(at, 503)
		row.Status, row.Outcome, row.Cause, row.APIFailure = 0, call.NotSent, cause, false
		rows = append(rows, row)
	}
	f.insert(t, rows...)
	require.NoError(t, second(f.o.Archive.RollUp(t.Context())))
	require.EqualValues(t, 1, f.count(t, "api_minutes WHERE (api_failures, fast_fails, forced_fails) = (1, 2, 3)"))
}

func TestABusyHostDoesNotHideAQuietOnesEndpoints(t *testing.T) {
	t.Parallel()
	f, at := newFixture(t), time.Now().Add(-time.Minute)
	unlisted := func(at time.Time, host string) model.Row {
		row := attempt(at, 200)
		row.API, row.Unlisted, row.URL = host, true, "http://"+host+"/invoices"
		return row
	}
	rows := []model.Row{unlisted(at.Add(-time.Minute), "billing:8080")}
	for range 10_001 {
		rows = append(rows, unlisted(at, "busy"))
	}
	f.insert(t, rows...)
	require.NoError(t, second(f.o.Archive.RollUp(t.Context())))
	overview, err := f.Overview(as(t, model.Viewer), time.Time{}, time.Time{})
	require.NoError(t, err)
	require.EqualValues(t, 10_000, overview.Unlisted[0].Endpoints[0].Calls, "the sample is full")
	require.Equal(t, []wire.Endpoint{{Method: "POST", Path: "/invoices", Calls: 1}}, overview.Unlisted[1].Endpoints)
	hosts, err := f.Unlisted(as(t, model.Viewer), time.Time{}, time.Time{})
	require.NoError(t, err)
	require.Contains(t, hosts[1].Snippet, "http://billing:8080/*")
}

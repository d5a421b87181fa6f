package breakers

import (
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/collector/internal/store/storetest"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestOpenTimeBeforeAndAfterRetention(t *testing.T) {
	t.Parallel()
	ctx, dsn, now := t.Context(), chtest.DSN(t), time.Now()
	s := archive.New(storetest.At(t, dsn))
	ago := func(hours int) time.Time { return now.Add(-time.Duration(hours) * time.Hour) }
	event := func(api string, hours int, to breaker.State) model.BreakerEvent {
		return model.BreakerEvent{ID: call.NewID(), Time: ago(hours), API: api, Scope: model.ScopeFleet, To: to}
	}
	forced := func(api string, hours, untilHours int, to breaker.State) model.BreakerEvent {
		e := event(api, hours, to)
		e.Reason, e.Forced, e.Until = breaker.ReasonForced, true, ago(untilHours)
		return e
	}
	own := event("quiet", 50, breaker.Open)
	own.Scope = model.ScopeAgent
	events := []model.BreakerEvent{
		own, event("quiet", 400, breaker.Open), event("quiet", 390, breaker.Closed),
		event("edge", 200, breaker.Open), event("edge", 147, breaker.HalfOpen), event("edge", 126, breaker.Closed),
		event("ongoing", 300, breaker.Open),
		event("young", 1, breaker.Open),
		event("forced", 100, breaker.Open), forced("forced", 79, 58, breaker.Closed), forced("forced", 50, 8, breaker.Open),
	}
	for range 2 {
		require.NoError(t, s.InsertBreakerEvents(ctx, events...))
	}
	require.NoError(t, s.NoteAPIs(ctx, []string{"quiet", "edge", "ongoing", "forced"}, ago(500)))
	require.NoError(t, s.NoteAPIs(ctx, []string{"quiet", "young"}, ago(10)))

	options, err := clickhouse.ParseDSN(dsn)
	require.NoError(t, err)
	db := clickhouse.OpenDB(options)
	defer db.Close()
	check := func() {
		want := map[string]float64{"quiet": 0, "edge": 25, "ongoing": 100, "young": 10, "forced": 12.5}
		percents, err := s.OpenPercent(ctx, ago(168), now)
		require.NoError(t, err)
		require.InDeltaMapValues(t, want, percents, 0.001)
		want["young"] = 100.0 / 168 // the view's shares are of the whole week
		for api, percent := range want {
			var open, held float64
			require.NoError(t, db.QueryRowContext(ctx, "SELECT open_percent, forced_open_percent FROM breaker_open_7d WHERE api = ?", api).Scan(&open, &held))
			require.InDelta(t, percent, open, 0.5, api)
			require.InDelta(t, map[string]float64{"forced": 25}[api], held, 0.01, api)
		}
	}
	check()
	past, err := s.OpenPercent(ctx, ago(400), ago(300))
	require.NoError(t, err)
	require.InDeltaMapValues(t, map[string]float64{"quiet": 10, "edge": 0, "ongoing": 0, "forced": 0}, past, 0.001)

	require.NoError(t, s.RetainBreakerEvents(ctx, ago(170)))
	check()
	var left int
	require.NoError(t, db.QueryRowContext(ctx, "SELECT count() FROM breaker_events").Scan(&left))
	require.Equal(t, len(events)-2, left)

	timeline, err := s.BreakerEvents(ctx, "edge", ago(168), ago(130))
	require.NoError(t, err)
	require.Len(t, timeline, 2)
	require.Equal(t, breaker.Open, timeline[0].To)
}

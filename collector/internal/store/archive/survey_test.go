package archive

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/collector/internal/store/storetest"
)

func TestMain(m *testing.M) { chtest.Main(m) }

func TestASurveyKeepsToItsBudgetAndStillFindsTheQuiet(t *testing.T) {
	const stored = 400_000
	db := storetest.New(t)
	a, ctx := New(db), t.Context()
	// 4,000 calls a minute to one host, and one call to another, early on.
	require.NoError(t, db.Exec(ctx, `INSERT INTO records (created_at, started_at, id, workload, evidence, api, method, url, outcome)
		SELECT fromUnixTimestamp64Milli(toInt64(toUnixTimestamp(now()) * 1000 - 60000 - number * 15)) AS at, at, generateUUIDv4(), 'shop', 2,
			if(number = 390000, 'quiet', 'busy') AS host, 'GET', concat('http://', host, '/v', toString(number % 2), '/', toString(number), '?q=1'), 'delivered'
		FROM numbers({n:UInt32})`, clickhouse.Named("n", stored)))
	require.NoError(t, db.Exec(ctx, `INSERT INTO rollups (minute, api, workload, attempts, calls)
		SELECT toStartOfMinute(started_at) AS m, api, workload, count(), count() FROM records GROUP BY m, api, workload`))

	var read atomic.Uint64
	counted := clickhouse.Context(ctx, clickhouse.WithProgress(func(p *clickhouse.Progress) { read.Add(p.Rows) }))
	request := model.SurveyRequest{From: time.Now().Add(-24 * time.Hour), To: time.Now(), Depth: 1, Detailed: true}
	survey, err := a.survey(counted, request, surveyBudget{scan: 50_000, look: 2_000, routes: 100})
	require.NoError(t, err)
	t.Logf("%d rows were read for %d calls", read.Load(), survey.Read)
	require.Less(t, read.Load(), uint64(70_000))
	require.InDelta(t, 2_000, survey.Read, 400)
	require.True(t, survey.Sampled)
	require.Empty(t, survey.Unread)
	calls := map[string]int64{}
	for _, route := range survey.Routes {
		calls[route.API+route.Endpoint] += route.Calls
	}
	require.Len(t, calls, 3)
	require.EqualValues(t, 1, calls["quiet/v0/{id}"])
	require.InEpsilon(t, stored/2, calls["busy/v1/{id}"], 0.15)

	survey, err = a.survey(ctx, request, surveyBudget{scan: 5_000, look: 2_000, routes: 100})
	require.NoError(t, err)
	require.Equal(t, []string{"quiet"}, survey.Unread)
}

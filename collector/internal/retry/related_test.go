package retry_test

import (
	"sync/atomic"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/retry/storytest"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestTwinsAndNewerWritesAreFoundWithoutReadingTheTrafficRoundThem(t *testing.T) {
	t.Parallel()
	const traffic = 200_000
	r := retrytest.New(t, storytest.Policy(t, ""))
	first := retrytest.PromisedRow(call.NewID())
	first.Method, first.Identity.Operation, first.Identity.Resource = "PUT", call.Hash(uuid.New()), call.Hash(uuid.New())
	twin := first
	twin.ID = call.NewID()
	r.Receive(first, twin)
	require.NoError(t, r.DB.Exec(t.Context(), `INSERT INTO records (created_at, id, workload, api, outcome, content, operation, resource)
		SELECT now64(3) + toIntervalMillisecond(number), generateUUIDv7(1), 'shop', 'crm', 'delivered', generateUUIDv4(2), generateUUIDv4(3), generateUUIDv4(4)
		FROM numbers({traffic:UInt32})`, clickhouse.Named("traffic", traffic)))

	calls, err := r.Calls(t.Context(), []uuid.UUID{first.ID})
	require.NoError(t, err)
	var rows atomic.Uint64
	require.NoError(t, r.Relate(clickhouse.Context(t.Context(), clickhouse.WithProgress(func(p *clickhouse.Progress) { rows.Add(p.Rows) })), calls))
	require.Len(t, calls[0].Twins, 2)
	require.NotEmpty(t, calls[0].Rivals)
	require.Less(t, rows.Load(), uint64(traffic/4))
}

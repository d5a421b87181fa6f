package maintenance

import (
	"sync/atomic"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/store/ledger"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestAPageOfALongLineCostsNoReadingOfItAll(t *testing.T) {
	const calls = 400_000
	r, _ := newRig(t, "")
	require.NoError(t, r.DB.Exec(t.Context(), `INSERT INTO owed (created_at, id, api, workload, partition)
		SELECT fromUnixTimestamp64Milli(toInt64(1700000000000 + number) AS ms), toUUID(concat(leftPad(hex(ms), 12, '0'), '7000', leftPad(hex(number), 16, '0'))),
			'crm', 'shop', 'large' FROM numbers({calls:UInt32})`, clickhouse.Named("calls", calls)))
	fronts := ledger.Fronts{Queue: retrytest.Queue, After: map[call.Partition]uuid.UUID{"large": uuid.Nil}, Each: 2000, DueBy: r.Now()}
	for range 2 {
		var rows atomic.Uint64
		page, err := r.Ledger.OwedFronts(clickhouse.Context(t.Context(), clickhouse.WithProgress(func(p *clickhouse.Progress) { rows.Add(p.Rows) })), fronts)
		require.NoError(t, err)
		require.Len(t, page, fronts.Each)
		require.Greater(t, page[0].ID.String(), fronts.After["large"].String())
		require.Less(t, rows.Load(), uint64(calls/4))
		fronts.After["large"] = page[len(page)-1].ID
	}
}

package ledger

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// SampleWaiting returns the calls that are owed or, past the limit, some of each queue at random.
func (l *Ledger) SampleWaiting(ctx context.Context, limit int) (calls []model.Waiting, sampled bool, _ error) {
	const query = `SELECT id, api, workload, owed_since, of_queue FROM (
			SELECT id, api, workload, owed_since, toInt64(count() OVER (PARTITION BY api, workload)) AS of_queue,
				row_number() OVER (PARTITION BY api, workload ORDER BY cityHash64(id)) AS place
			FROM owed FINAL WHERE NOT ended)
		ORDER BY place LIMIT {limit:UInt32}`
	type owed struct {
		model.Waiting
		id      uuid.UUID
		ofQueue int64
	}
	rows, err := l.db.Query(ctx, query, clickhouse.Named("limit", limit))
	found, err := store.Collect(rows, err, func(row driver.Rows, o *owed) error {
		return row.Scan(&o.id, &o.API, &o.Workload, &o.OwedSince, &o.ofQueue)
	})
	if err != nil {
		return nil, false, fmt.Errorf("sample the waiting calls: %w", err)
	}
	ids, taken := make([]uuid.UUID, len(found)), map[model.Queue]int64{}
	for i, o := range found {
		ids[i] = o.id
		taken[o.Queue]++
	}
	records, err := store.QueryByIDs(ctx, l.db, `SELECT id, workload, owner, method, left(cutQueryStringAndFragment(url), 2048) FROM records
		WHERE attempt = 0 AND `+store.AmongIDs, ids, func(row driver.Rows, o *owed) error {
		return row.Scan(&o.id, &o.Workload, &o.Owner, &o.Method, &o.URL)
	})
	if err != nil {
		return nil, false, fmt.Errorf("read where the waiting calls go: %w", err)
	}
	recorded := make(map[model.Key]model.Waiting, len(records))
	for _, r := range records {
		recorded[model.Key{ID: r.id, Workload: r.Workload}] = r.Waiting
	}
	for _, o := range found {
		w := recorded[model.Key{ID: o.id, Workload: o.Workload}]
		w.Queue, w.OwedSince, w.Weight = o.Queue, o.OwedSince, float64(o.ofQueue)/float64(taken[o.Queue])
		calls, sampled = append(calls, w), sampled || w.Weight > 1
	}
	return calls, sampled, nil
}

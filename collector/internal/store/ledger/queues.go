package ledger

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// backlogCache spares the scan of owed while that table is unchanged,
// so that a paused queue costs nothing however long it is.
type backlogCache[T model.QueueBacklog | model.LineBacklog] struct {
	sync.Mutex
	size   [2]uint64 // rows in facts and in owed
	readAt time.Time
	rows   []T
}

// A merge can hide an insert from the row counts, so the cache also ages out.
const backlogMaxAge = time.Minute

func (c *backlogCache[T]) read(ctx context.Context, db *store.DB, query string, scan func(driver.Rows, *T) error) ([]T, error) {
	var size [2]uint64
	const sizes = "SELECT assumeNotNull((SELECT count() FROM facts)), assumeNotNull((SELECT count() FROM owed))"
	if err := db.QueryRow(ctx, sizes).Scan(&size[0], &size[1]); err != nil {
		return nil, fmt.Errorf("read the backlog: %w", err)
	}
	c.Lock()
	found, fresh := c.rows, c.size == size && time.Since(c.readAt) < backlogMaxAge
	c.Unlock()
	if fresh {
		return slices.Clone(found), nil
	}
	rows, err := db.Query(ctx, query)
	if found, err = store.Collect(rows, err, scan); err != nil {
		return nil, fmt.Errorf("read the backlog: %w", err)
	}
	c.Lock()
	defer c.Unlock()
	c.size, c.readAt, c.rows = size, time.Now(), found
	return slices.Clone(found), nil
}

// Backlog returns every queue that holds calls.
func (l *Ledger) Backlog(ctx context.Context) ([]model.QueueBacklog, error) {
	const query = `SELECT api, workload, count(), min(owed_since) FROM owed FINAL
		WHERE NOT ended GROUP BY api, workload ORDER BY api, workload`
	return l.backlog.read(ctx, l.db, query, func(row driver.Rows, q *model.QueueBacklog) error {
		return row.Scan(&q.API, &q.Workload, &q.Count, &q.Oldest)
	})
}

// Holds returns the queues that are held.
func (l *Ledger) Holds(ctx context.Context) ([]model.QueueHold, error) {
	rows, err := l.db.Query(ctx, "SELECT api, workload, reason FROM queue_holds FINAL WHERE reason != ''")
	return store.Collect(rows, err, func(row driver.Rows, h *model.QueueHold) error {
		return row.Scan(&h.API, &h.Workload, (*string)(&h.Reason))
	})
}

// PutHolds replaces the holds of these queues.
func (l *Ledger) PutHolds(ctx context.Context, holds []model.QueueHold) error {
	return l.db.Insert(ctx, "INSERT INTO queue_holds (api, workload, reason)", len(holds), func(batch driver.Batch, i int) error {
		return batch.Append(holds[i].API, holds[i].Workload, string(holds[i].Reason))
	})
}

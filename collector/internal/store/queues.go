package store

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Queue is the calls of one workload that wait for one API.
type Queue struct {
	API, Workload string
}

// QueueBacklog is the size of a queue that is not empty.
type QueueBacklog struct {
	Queue
	Count  uint64
	Oldest time.Time // since when its oldest call has been owed
}

// backlogCache spares the scan of call_states while that table is unchanged,
// so that a paused queue costs nothing however long it is.
type backlogCache struct {
	sync.Mutex
	size   [2]uint64 // rows in facts and in call_states
	readAt time.Time
	queues []QueueBacklog
}

// A merge can hide an insert from the row counts, so the cache also ages out.
const backlogMaxAge = time.Minute

// Backlog returns every queue that holds calls.
func (s *Store) Backlog(ctx context.Context) ([]QueueBacklog, error) {
	var size [2]uint64
	const sizes = "SELECT assumeNotNull((SELECT count() FROM facts)), assumeNotNull((SELECT count() FROM call_states))"
	if err := s.conn.QueryRow(ctx, sizes).Scan(&size[0], &size[1]); err != nil {
		return nil, fmt.Errorf("read the backlog: %w", err)
	}
	cache := &s.backlog
	cache.Lock()
	queues, fresh := cache.queues, cache.size == size && time.Since(cache.readAt) < backlogMaxAge
	cache.Unlock()
	if fresh {
		return slices.Clone(queues), nil
	}
	const query = `SELECT api, workload, count(), min(owed_since) FROM call_states FINAL
		WHERE state = 'retrying' GROUP BY api, workload ORDER BY api, workload`
	rows, err := s.conn.Query(ctx, query)
	queues, err = collect(rows, err, func(row driver.Rows, q *QueueBacklog) error {
		return row.Scan(&q.API, &q.Workload, &q.Count, &q.Oldest)
	})
	if err != nil {
		return nil, fmt.Errorf("read the backlog: %w", err)
	}
	cache.Lock()
	defer cache.Unlock()
	cache.size, cache.readAt, cache.queues = size, time.Now(), queues
	return slices.Clone(queues), nil
}

// QueueHold is what a whole queue waits for. An empty reason means that it flows.
type QueueHold struct {
	Queue
	Reason call.Reason
}

// Holds returns the queues that are held.
func (s *Store) Holds(ctx context.Context) ([]QueueHold, error) {
	rows, err := s.conn.Query(ctx, "SELECT api, workload, reason FROM queue_holds FINAL WHERE reason != ''")
	return collect(rows, err, func(row driver.Rows, h *QueueHold) error {
		return row.Scan(&h.API, &h.Workload, (*string)(&h.Reason))
	})
}

// PutHolds replaces the holds of these queues.
func (s *Store) PutHolds(ctx context.Context, holds []QueueHold) error {
	return s.insert(ctx, "INSERT INTO queue_holds (api, workload, reason)", len(holds), func(batch driver.Batch, i int) error {
		return batch.Append(holds[i].API, holds[i].Workload, string(holds[i].Reason))
	})
}

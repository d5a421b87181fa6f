package admin

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

// InsertPartitionPauses pauses or resumes partitions of one API, and returns once that is on disk.
func (a *Admin) InsertPartitionPauses(ctx context.Context, pauses model.PartitionPauses) error {
	return a.db.InsertBatch(ctx, "INSERT INTO partition_pauses (api, partition, seq, paused, actor, note)", func(batch driver.Batch) error {
		for partition, p := range pauses {
			if err := batch.Append(p.API, string(partition), p.Seq, p.Paused, p.Actor, p.Note); err != nil {
				return err
			}
		}
		return nil
	})
}

// LatestPartitionPauses returns, by API, the latest pause or resumption of each partition.
func (a *Admin) LatestPartitionPauses(ctx context.Context) (map[string]model.PartitionPauses, error) {
	latest := map[string]model.PartitionPauses{}
	rows, err := a.db.Query(ctx, "SELECT api, partition, seq, time, paused, actor, note FROM partition_pauses FINAL")
	_, err = store.Collect(rows, err, func(row driver.Rows, partition *call.Partition) error {
		var p model.Pause
		err := row.Scan(&p.API, (*string)(partition), &p.Seq, &p.Time, &p.Paused, &p.Actor, &p.Note)
		if latest[p.API] == nil {
			latest[p.API] = model.PartitionPauses{}
		}
		latest[p.API][*partition] = p
		return err
	})
	return latest, err
}

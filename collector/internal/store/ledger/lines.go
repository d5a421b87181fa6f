package ledger

import (
	"context"
	_ "embed"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

//go:embed sql/owed_fronts.sql
var owedFrontsSQL string

// Lines returns every line that holds calls.
func (l *Ledger) Lines(ctx context.Context) ([]model.LineBacklog, error) {
	const query = `SELECT api, workload, partition, count(), countIf(unauthorized), min(owed_since) FROM owed FINAL
		WHERE NOT ended GROUP BY api, workload, partition`
	return l.lines.read(ctx, l.db, query, func(row driver.Rows, b *model.LineBacklog) error {
		return row.Scan(&b.API, &b.Workload, (*string)(&b.Partition), &b.Count, &b.Unauthorized, &b.Oldest)
	})
}

// Fronts asks for the next waiting calls of some partitions of one queue.
type Fronts struct {
	Queue        model.Queue
	After        map[call.Partition]uuid.UUID // where each is to be read from; uuid.Nil is before every call
	Each         int
	DueBy        time.Time
	Unauthorized bool
}

// OwedFronts returns up to f.Each calls of each partition, oldest first. However many one has, it crowds out no other.
func (l *Ledger) OwedFronts(ctx context.Context, f Fronts) ([]model.Owed, error) {
	var partitions, cursors []string
	from := int64(-1)
	for partition, after := range f.After {
		partitions, cursors = append(partitions, hexOf(partition)), append(cursors, after.String())
		if at := call.CreatedAt(after).UnixMilli(); from < 0 || at < from {
			from = at
		}
	}
	rows, err := l.db.Query(ctx, owedFrontsSQL, store.Queues([]model.Queue{f.Queue}),
		clickhouse.Named("partitions", strings.Join(partitions, ",")), clickhouse.Named("cursors", strings.Join(cursors, ",")),
		clickhouse.Named("from", from), clickhouse.Named("dueBy", f.DueBy.UnixMilli()), clickhouse.Named("unauthorized", f.Unauthorized),
		clickhouse.Named("each", f.Each), clickhouse.Named("limit", f.Each*len(partitions)))
	owed, err := store.Collect(rows, err, scanOwed)
	if err != nil {
		return nil, fmt.Errorf("list the next waiting calls: %w", err)
	}
	return owed, nil
}

// hexOf is a partition as SQL's hex() gives it, which can be listed in a parameter whatever it holds.
func hexOf(partition call.Partition) string {
	return strings.ToUpper(hex.EncodeToString([]byte(partition)))
}

// amongLines picks rows by their api, workload and partition. linesParameter gives its parameter.
const amongLines = `concat(api, ' ', workload, ' ', hex(partition)) IN (SELECT arrayJoin(splitByChar(char(10), {lines:String})))`

func linesParameter(lines []model.Line) driver.NamedValue {
	names := make([]string, len(lines))
	for i, line := range lines {
		names[i] = line.API + " " + line.Workload + " " + hexOf(line.Partition)
	}
	return clickhouse.Named("lines", strings.Join(names, "\n"))
}

// PartitionHolds returns what each held partition waits for.
func (l *Ledger) PartitionHolds(ctx context.Context) (map[model.Account]call.Reason, error) {
	holds := map[model.Account]call.Reason{}
	rows, err := l.db.Query(ctx, "SELECT api, partition, reason FROM partition_holds FINAL WHERE reason != ''")
	_, err = store.Collect(rows, err, func(row driver.Rows, a *model.Account) error {
		var reason string
		err := row.Scan(&a.API, (*string)(&a.Partition), &reason)
		holds[*a] = call.Reason(reason)
		return err
	})
	return holds, err
}

// PutPartitionHolds replaces the holds of these partitions. An empty reason means that one flows.
func (l *Ledger) PutPartitionHolds(ctx context.Context, holds map[model.Account]call.Reason) error {
	if len(holds) == 0 {
		return nil
	}
	return l.db.InsertBatch(ctx, "INSERT INTO partition_holds (api, partition, reason)", func(batch driver.Batch) error {
		for account, reason := range holds {
			if err := batch.Append(account.API, string(account.Partition), string(reason)); err != nil {
				return err
			}
		}
		return nil
	})
}

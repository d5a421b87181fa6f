package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

const editColumns = "child_id, parent_id, workload, ask_id, single"

// OpenEdits notes edits before anything is done for them.
func (l *Ledger) OpenEdits(ctx context.Context, edits []model.Edit) error {
	return l.putEdits(ctx, edits, 0)
}

// CloseEdits notes that edits have been made, or undone.
func (l *Ledger) CloseEdits(ctx context.Context, edits []model.Edit) error {
	return l.putEdits(ctx, edits, 1)
}

func (l *Ledger) putEdits(ctx context.Context, edits []model.Edit, closed uint8) error {
	err := l.db.Insert(ctx, "INSERT INTO edits ("+editColumns+", closed)", len(edits), func(batch driver.Batch, i int) error {
		e := &edits[i]
		return batch.Append(e.Child, e.Parent.ID, e.Parent.Workload, e.AskID, e.Single, closed)
	})
	if err != nil {
		return fmt.Errorf("note edits: %w", err)
	}
	return nil
}

// AbandonedEdits returns the edits that have been open for so long.
func (l *Ledger) AbandonedEdits(ctx context.Context, age time.Duration) ([]model.Edit, error) {
	rows, err := l.db.Query(ctx, "SELECT "+editColumns+" FROM edits FINAL WHERE closed = 0 AND noted_at <= now() - {age:UInt32}", clickhouse.Named("age", int(age.Seconds())))
	return store.Collect(rows, err, func(row driver.Rows, e *model.Edit) error {
		return row.Scan(&e.Child, &e.Parent.ID, &e.Parent.Workload, &e.AskID, &e.Single)
	})
}

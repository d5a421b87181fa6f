package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

const (
	bulkColumns = "id, phase, created_at, updated_at, actor, note, filter, allow_duplicate, kind, shown_at, stopped_by, edited, program, owners"
	allBulks    = "(SELECT " + bulkColumns + " FROM bulk_retries FINAL UNION ALL SELECT " + bulkColumns + " FROM bulk_actions FINAL)"
)

// StartBulk notes which calls match, without bringing them here, and then stores the bulk action.
func (a *Admin) StartBulk(ctx context.Context, b model.Bulk, matching store.Subquery) error {
	err := a.db.Exec(ctx, `INSERT INTO bulk_calls (bulk_id, created_at, id, api, workload, result)
		SELECT {list:UUID}, created_at, id, api, workload, 0 FROM (`+matching.SQL+")",
		append(matching.Args, clickhouse.Named("list", b.ID.String()))...)
	if err != nil {
		return fmt.Errorf("list the calls of a bulk action: %w", err)
	}
	return a.PutBulk(ctx, b)
}

// PutBulk stores a bulk action in its phase.
func (a *Admin) PutBulk(ctx context.Context, b model.Bulk) error {
	if b.Kind == model.KindRetry && !b.Edited {
		return a.putBulkIn(ctx, "bulk_retries", b)
	}
	return a.putBulkIn(ctx, "bulk_actions", b)
}

func (a *Admin) putBulkIn(ctx context.Context, table string, b model.Bulk) error {
	err := a.db.Insert(ctx, "INSERT INTO "+table+" ("+bulkColumns+")", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(b.ID, uint8(b.Phase), b.CreatedAt, b.UpdatedAt, b.Actor, b.Note, b.Filter, b.AllowDuplicate,
			string(b.Kind), b.ShownAt, b.StoppedBy, b.Edited, b.Program, b.Owners)
	})
	if err != nil {
		return fmt.Errorf("store the bulk action: %w", err)
	}
	return nil
}

// Bulk returns the bulk action with this id, if there is one.
func (a *Admin) Bulk(ctx context.Context, id uuid.UUID) (_ model.Bulk, found bool, _ error) {
	return a.bulkIn(ctx, allBulks, id)
}

func (a *Admin) bulkIn(ctx context.Context, from string, id uuid.UUID) (_ model.Bulk, found bool, _ error) {
	all, err := a.bulksWhere(ctx, from, "id = {id:UUID}", clickhouse.Named("id", id.String()))
	if len(all) == 0 {
		return model.Bulk{}, false, err
	}
	return all[0], true, nil
}

// Bulks returns bulk actions of these kinds, or with none of any, newest first, from after the given one; uuid.Nil starts at the top.
func (a *Admin) Bulks(ctx context.Context, scope *model.Scope, kinds []model.BulkKind, after uuid.UUID, limit int) ([]model.Bulk, error) {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
	}
	scoped := store.Scoped{Scope: scope}
	return a.bulksWhere(ctx, allBulks, scoped.Covers()+` AND ({kinds:String} = '' OR has(splitByChar(',', {kinds:String}), kind))
		AND (empty({after:UUID}) OR toString(id) < toString({after:UUID})) ORDER BY toString(id) DESC LIMIT {limit:UInt32}`,
		append(scoped.Args(), clickhouse.Named("kinds", strings.Join(names, ",")), clickhouse.Named("after", after.String()), clickhouse.Named("limit", limit))...)
}

// ActiveBulks returns the bulk actions that have work left, oldest first.
func (a *Admin) ActiveBulks(ctx context.Context) ([]model.Bulk, error) {
	return a.bulksWhere(ctx, allBulks, "phase < {stopped:UInt8} ORDER BY created_at", clickhouse.Named("stopped", uint8(model.BulkStopped)))
}

func (a *Admin) bulksWhere(ctx context.Context, from, condition string, args ...any) ([]model.Bulk, error) {
	rows, err := a.db.Query(ctx, "SELECT "+bulkColumns+" FROM "+from+" WHERE "+condition+" SETTINGS select_sequential_consistency = 1", args...)
	all, err := store.Collect(rows, err, func(row driver.Rows, b *model.Bulk) error {
		return row.Scan(&b.ID, (*uint8)(&b.Phase), &b.CreatedAt, &b.UpdatedAt, &b.Actor, &b.Note, &b.Filter, &b.AllowDuplicate,
			(*string)(&b.Kind), &b.ShownAt, &b.StoppedBy, &b.Edited, &b.Program, &b.Owners)
	})
	if err != nil {
		return nil, fmt.Errorf("read bulk actions: %w", err)
	}
	return all, nil
}

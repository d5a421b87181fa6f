package admin

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

// ListPreview notes which calls match, without bringing them here. It returns how many they are, and the newest of them.
func (a *Admin) ListPreview(ctx context.Context, id uuid.UUID, matching store.Subquery, limit int) (matched int64, newest []model.BulkVerdict, _ error) {
	list := clickhouse.Named("list", id.String())
	err := a.db.Exec(ctx, `INSERT INTO bulk_preview_calls (bulk_id, created_at, id, api, workload)
		SELECT {list:UUID}, created_at, id, api, workload FROM (`+matching.SQL+")", append(matching.Args, list)...)
	if err != nil {
		return 0, nil, fmt.Errorf("list the calls of a preview: %w", err)
	}
	const listed = " FROM bulk_preview_calls FINAL WHERE bulk_id = {list:UUID}"
	rows, err := a.db.Query(ctx, "SELECT id, api, workload, toInt64(assumeNotNull((SELECT count()"+listed+")))"+listed+
		" ORDER BY created_at DESC, id DESC LIMIT {limit:UInt32} SETTINGS select_sequential_consistency = 1", list, clickhouse.Named("limit", limit))
	newest, err = store.Collect(rows, err, func(row driver.Rows, v *model.BulkVerdict) error {
		return row.Scan(&v.ID, &v.API, &v.Workload, &matched)
	})
	if err != nil {
		return 0, nil, fmt.Errorf("read the calls of a preview: %w", err)
	}
	return matched, newest, nil
}

// PutPreview stores what a preview says of its calls, and then the preview, which can be started from then on.
func (a *Admin) PutPreview(ctx context.Context, b model.Bulk, verdicts []model.BulkVerdict) error {
	const insert = "INSERT INTO bulk_preview_calls (bulk_id, created_at, id, api, workload, plain, allowed)"
	err := a.db.Insert(ctx, insert, len(verdicts), func(batch driver.Batch, i int) error {
		v := &verdicts[i]
		return batch.Append(b.ID, call.CreatedAt(v.ID), v.ID, v.API, v.Workload, uint8(v.Plain), uint8(v.Allowed))
	})
	if err != nil {
		return fmt.Errorf("store a preview: %w", err)
	}
	return a.putBulkIn(ctx, "bulk_previews", b)
}

// Preview returns the preview with this id, if it is still kept.
func (a *Admin) Preview(ctx context.Context, id uuid.UUID) (_ model.Bulk, found bool, _ error) {
	return a.bulkIn(ctx, "bulk_previews", id)
}

// StartPreviewed is StartBulk for the calls of the preview with the same id. Those that it
// said would be left alone have that result from the start. Doing it twice changes nothing.
func (a *Admin) StartPreviewed(ctx context.Context, b model.Bulk) error {
	err := a.db.Exec(ctx, `INSERT INTO bulk_calls (bulk_id, created_at, id, api, workload, result, shown_safe)
		WITH if({allow:Bool}, allowed, plain) AS said
		SELECT bulk_id, created_at, id, api, workload, if(said = {queued:UInt8}, 0, said), plain = {queued:UInt8}
		FROM bulk_preview_calls FINAL WHERE bulk_id = {list:UUID} SETTINGS select_sequential_consistency = 1`,
		clickhouse.Named("list", b.ID.String()), clickhouse.Named("allow", b.AllowDuplicate), clickhouse.Named("queued", uint8(model.BulkQueued)))
	if err != nil {
		return fmt.Errorf("take over the calls of a preview: %w", err)
	}
	return a.PutBulk(ctx, b)
}

package admin

import (
	"context"
	_ "embed"
	"fmt"
	"net/url"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

//go:embed sql/find_audit.sql
var findAuditSQL string

const auditColumns = "id, time, actor, action, target, api, note, params, result, detail, owners"

// PutAudit stores entries durably. An entry with a later result replaces one with an earlier.
func (a *Admin) PutAudit(ctx context.Context, entries ...model.AuditEntry) error {
	err := a.db.Insert(ctx, "INSERT INTO audit_log (step, "+auditColumns+")", len(entries), func(batch driver.Batch, i int) error {
		e := &entries[i]
		return batch.Append(auditStep(e.Result), e.ID, e.Time, e.Actor, string(e.Action), e.Target, e.API, e.Note, e.Params, string(e.Result), e.Detail, e.Owners)
	})
	if err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

func auditStep(result model.AuditResult) uint8 {
	switch result {
	case model.ResultStarted:
		return 0
	case model.ResultPending:
		return 1
	case model.ResultDelivered:
		return 3 // it may come after a failure that was only presumed
	}
	return 2
}

// FindAudit returns matching entries, newest first, from after the one with the given id; uuid.Nil starts at the top.
func (a *Admin) FindAudit(ctx context.Context, f model.AuditFilter, after uuid.UUID, limit int) ([]model.AuditEntry, error) {
	callID, _ := uuid.Parse(f.Target)
	scoped := store.Scoped{Scope: f.Scope}
	rows, err := a.db.Query(ctx, fmt.Sprintf(findAuditSQL, scoped.Covers()), append(scoped.Args(),
		clickhouse.Named("actor", f.Actor), clickhouse.Named("action", string(f.Action)), clickhouse.Named("api", f.API),
		clickhouse.Named("partition", url.QueryEscape(f.Partition)),
		clickhouse.Named("target", f.Target), clickhouse.Named("call", callID.String()),
		clickhouse.Named("created", call.CreatedAt(callID).UnixMilli()), clickhouse.Named("queued", uint8(model.BulkQueued)),
		clickhouse.Named("from", f.Since.UnixMicro()), clickhouse.Named("to", f.Until.UnixMicro()), clickhouse.Named("open", f.Until.IsZero()),
		clickhouse.Named("after", after.String()), clickhouse.Named("limit", limit))...)
	entries, err := store.Collect(rows, err, scanAudit)
	if err == nil && callID != uuid.Nil {
		err = a.narrowToCall(ctx, entries, callID)
	}
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return entries, nil
}

// AuditEntries returns those of the entries with these ids that exist.
func (a *Admin) AuditEntries(ctx context.Context, ids ...uuid.UUID) ([]model.AuditEntry, error) {
	const query = "SELECT " + auditColumns + " FROM audit_log FINAL WHERE id IN (SELECT toUUID(arrayJoin(splitByChar(',', {ids:String}))))"
	entries, err := store.QueryByIDs(ctx, a.db, query, ids, scanAudit)
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return entries, nil
}

func scanAudit(row driver.Rows, e *model.AuditEntry) error {
	return row.Scan(&e.ID, &e.Time, &e.Actor, (*string)(&e.Action), &e.Target, &e.API, &e.Note, &e.Params, (*string)(&e.Result), &e.Detail, &e.Owners)
}

// RetainAudit removes the entries, and the ended bulk actions, from before the cutoff.
func (a *Admin) RetainAudit(ctx context.Context, cutoff time.Time) error {
	before := fmt.Sprintf("fromUnixTimestamp64Milli(toInt64(%d))", cutoff.UnixMilli())
	running := fmt.Sprintf("(SELECT id FROM %s FINAL WHERE phase < %d UNION ALL SELECT id FROM %s FINAL WHERE phase < %[2]d)",
		a.db.Qualified("bulk_retries"), model.BulkStopped, a.db.Qualified("bulk_actions"))
	for _, old := range [][2]string{
		{"bulk_calls", "UUIDv7ToDateTime(bulk_id) < " + before + " AND bulk_id NOT IN " + running},
		{"audit_log", "time < " + before + " AND id NOT IN " + running},
		{"bulk_actions", "created_at < " + before + " AND id NOT IN " + running},
		{"bulk_retries", "created_at < " + before + " AND id NOT IN " + running},
	} {
		if err := a.db.DeleteWhere(ctx, old[0], old[1]); err != nil {
			return err
		}
	}
	return nil
}

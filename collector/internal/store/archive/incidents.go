package archive

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

//go:embed sql/moments.sql
var momentsSQL string

// Incidents returns those that touch the period, newest first, from after the id of one. An empty api is every API.
func (a *Archive) Incidents(ctx context.Context, api string, from, to time.Time, after uuid.UUID, limit int) ([]model.Incident, error) {
	if after == uuid.Nil {
		after = uuid.Max
	}
	const clauses = `({api:String} = '' OR api = {api:String}) AND toString(id) < {after:String} AND started_at < fromUnixTimestamp64Milli({to:Int64})
		AND (ended_at IS NULL OR down_until >= fromUnixTimestamp64Milli({from:Int64})) ORDER BY toString(id) DESC LIMIT {limit:UInt32}`
	return a.incidents(ctx, clauses, append(ofAPI(api, from, to, limit), clickhouse.Named("after", after.String()))...)
}

// Incident finds one by its id, or by an id that it had before late records moved its start. It is nil if there is none.
func (a *Archive) Incident(ctx context.Context, id uuid.UUID) (*model.Incident, error) {
	const clauses = `right(toString(id), 17) = right({id:String}, 17)
		AND UUIDv7ToDateTime(toUUID({id:String}), 'UTC') BETWEEN started_at - 60 AND down_until ORDER BY started_at LIMIT 1`
	found, err := a.incidents(ctx, clauses, clickhouse.Named("id", id.String()))
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

func (a *Archive) incidents(ctx context.Context, clauses string, args ...any) ([]model.Incident, error) {
	const query = `SELECT id, api, owner, started_at, down_until, toBool(ended_at IS NULL), down_seconds, cause, status,
		toInt64(calls_affected), toInt64(delivered_later) FROM incidents WHERE `
	rows, err := a.db.Query(ctx, query+clauses, args...)
	found, err := store.Collect(rows, err, func(row driver.Rows, i *model.Incident) error {
		return row.Scan(&i.ID, &i.API, &i.Owner, &i.Start, &i.DownUntil, &i.Ongoing, &i.DownSeconds, (*string)(&i.Cause), &i.Status, &i.Affected, &i.Saved)
	})
	if err != nil {
		return nil, fmt.Errorf("read incidents: %w", err)
	}
	return found, nil
}

// Moments returns the first things that happened to an API in a period.
func (a *Archive) Moments(ctx context.Context, api string, from, to time.Time, limit int) ([]model.Moment, error) {
	rows, err := a.db.Query(ctx, momentsSQL, ofAPI(api, from, to, limit)...)
	return store.Collect(rows, err, func(row driver.Rows, m *model.Moment) error {
		return row.Scan(&m.At, (*string)(&m.Kind), &m.What, &m.Detail, &m.Actor)
	})
}

// Recovery says what has become of the retries of the calls that were made to an API in a period.
func (a *Archive) Recovery(ctx context.Context, api string, from, to time.Time) (r model.Recovery, _ error) {
	const query = `SELECT toInt64(countIf(state = 'retrying')), minOrNullIf(updated_at, state = 'success'), maxOrNullIf(updated_at, state = 'success')
		FROM call_states FINAL
		WHERE created_at >= fromUnixTimestamp64Milli({from:Int64}) AND created_at < fromUnixTimestamp64Milli({to:Int64}) AND api = {api:String}`
	err := a.db.QueryRow(ctx, query, ofAPI(api, from, to, 0)...).Scan(&r.Waiting, &r.First, &r.Last)
	return r, err
}

func ofAPI(api string, from, to time.Time, limit int) []any {
	return millisecondPeriod(from, to, clickhouse.Named("api", api), clickhouse.Named("limit", limit))
}

package archive

import (
	"cmp"
	"context"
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

// A search looks back through windows that widen, so that its cost follows how
// far back the page's calls are, and not how many calls are stored.
const (
	firstWindowRows = 60_000 // if calls were spread evenly
	windowGrowth    = 14
)

// match is a search made ready to run.
type match struct {
	sql      string // from FROM on
	args     []any
	from, to int64 // in milliseconds; no match is made outside [from, to)
	window   int64 // the width of the first
}

func (m match) within(from, to int64, more ...any) []any {
	return append(append(more, clickhouse.Named("from", from), clickhouse.Named("to", to)), m.args...)
}

func (a *Archive) prepareSearch(ctx context.Context, search model.Search) (match, error) {
	statuses := *cmp.Or(search.Statuses, &model.StatusRange{})
	states := make([]string, len(search.States))
	for i, state := range search.States {
		states[i] = string(state)
	}
	m := match{args: []any{
		clickhouse.Named("api", search.API), clickhouse.Named("owner", search.Owner),
		clickhouse.Named("workload", search.Workload), clickhouse.Named("method", search.Method),
		clickhouse.Named("partition", hex.EncodeToString([]byte(search.Partition))),
		clickhouse.Named("states", strings.Join(states, ",")), clickhouse.Named("reason", string(search.Reason)),
		clickhouse.Named("low", statuses.Low), clickhouse.Named("high", statuses.High), clickhouse.Named("q", search.Query),
	}}
	m.args = append(m.args, clickhouse.Named("endpoint", search.Endpoint), clickhouse.Named("bulk", cmp.Or(search.Bulk, &uuid.Nil).String()))
	terms := searchTerms{Search: search, SelectRecords: store.SelectRecords}
	var labels texts
	terms.LabelConditions = labelConditions(search.Labels, &labels)
	m.args = append(m.args, labels...)
	m.args = append(append(m.args, textArgs(search)...), scopeArgs(search)...)
	if exact := exactMatch(search.Query); exact != "" {
		var first, last time.Time
		var found uint64
		extent := "SELECT min(created_at), max(created_at), count() FROM records WHERE " + exact
		if err := a.db.QueryRow(ctx, extent, clickhouse.Named("q", search.Query)).Scan(&first, &last, &found); err != nil {
			return m, err
		}
		// One that no call has is text like the rest, such as a payment's id in a URL.
		if found > 0 {
			terms.Exact, m.from, m.to = exact, first.UnixMilli(), last.UnixMilli()+1
			m.window = m.to - m.from
		}
	}
	if terms.Exact == "" {
		var oldest, newest time.Time
		var rows uint64
		const extent = "SELECT min(created_at), max(created_at), count() FROM records" // answered from the parts' metadata
		if err := a.db.QueryRow(ctx, extent).Scan(&oldest, &newest, &rows); err != nil {
			return m, err
		}
		m.from, m.to = oldest.UnixMilli(), newest.UnixMilli()+1
		m.window = (m.to-m.from)/max(1, int64(rows/firstWindowRows)) + 1
	}
	if !search.Since.IsZero() {
		m.from = max(m.from, store.CeilMilli(search.Since))
	}
	if !search.Until.IsZero() {
		m.to = min(m.to, store.CeilMilli(search.Until))
	}
	m.from = min(m.from, m.to)
	var err error
	m.sql, err = terms.from()
	return m, err
}

// FindCalls returns the ids of matching calls, newest first. A page continues
// after the last id of the page before; the first comes after uuid.Nil.
func (a *Archive) FindCalls(ctx context.Context, search model.Search, after uuid.UUID, limit int) ([]uuid.UUID, error) {
	m, err := a.prepareSearch(ctx, search)
	if err != nil {
		return nil, fmt.Errorf("search calls: %w", err)
	}
	query := "SELECT DISTINCT created_at, id " + m.sql
	afterMilli := call.CreatedAt(after).UnixMilli()
	if after != uuid.Nil {
		m.to = min(m.to, afterMilli+1)
		query += " AND (created_at, id) < (fromUnixTimestamp64Milli({afterMilli:Int64}), {after:UUID})"
	}
	query += " ORDER BY created_at DESC, id DESC LIMIT {limit:UInt32}"

	var ids []uuid.UUID
	for to, width := m.to, m.window; to > m.from && len(ids) < limit; to, width = to-width, nextWindow(m.to-to+width, len(ids), limit) {
		rows, err := a.db.Query(ctx, query, m.within(max(m.from, to-width), to, clickhouse.Named("limit", limit-len(ids)),
			clickhouse.Named("after", after.String()), clickhouse.Named("afterMilli", afterMilli))...)
		found, err := store.Collect(rows, err, func(row driver.Rows, id *uuid.UUID) error { return row.Scan(new(time.Time), id) })
		if err != nil {
			return nil, fmt.Errorf("search calls: %w", err)
		}
		ids = append(ids, found...)
	}
	return ids, nil
}

// nextWindow is twice the width that should fill the page, going by what has been searched so far.
func nextWindow(searched int64, found, limit int) int64 {
	if found == 0 {
		return searched * windowGrowth
	}
	return searched * int64(min(2*(limit-found)/found+1, windowGrowth))
}

// MatchingCalls returns a query for the created_at, id, api and workload of every call that matches.
func (a *Archive) MatchingCalls(ctx context.Context, search model.Search) (store.Subquery, error) {
	m, err := a.prepareSearch(ctx, search)
	if err != nil {
		return store.Subquery{}, fmt.Errorf("search calls: %w", err)
	}
	return store.Subquery{SQL: "SELECT created_at, id, api, workload " + m.sql, Args: m.within(m.from, m.to)}, nil
}

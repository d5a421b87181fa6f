package ledger

import (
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

const (
	amongKeys   = ` IN (SELECT toUUID(arrayJoin(splitByChar(',', {keys:String}))))`
	longQueries = ` SETTINGS max_query_size = 67108864, select_sequential_consistency = 1`
)

func keysOf[K ~[16]byte](keys []K) driver.NamedValue {
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = uuid.UUID(key).String()
	}
	return clickhouse.Named("keys", strings.Join(texts, ","))
}

// PossibleTwins returns the workload's live attempts, made in the periods, that have one of the keys
// as their id, their first's id or one of their hashes. Of a storm of identical calls that are not
// in doubt, it returns only a few for each second.
func (l *Ledger) PossibleTwins(ctx context.Context, workload string, keys []uuid.UUID, periods []model.Period) ([]model.Original, error) {
	within := make([]string, len(periods))
	for i, p := range periods {
		within[i] = fmt.Sprintf("created_at BETWEEN fromUnixTimestamp64Milli(toInt64(%d)) AND fromUnixTimestamp64Milli(toInt64(%d))",
			p.From.UnixMilli(), p.To.UnixMilli())
	}
	query := `SELECT ` + originalColumns + ` FROM records
		PREWHERE (` + strings.Join(within, " OR ") + `) AND attempt = 0 AND workload = {workload:String}
			AND (content` + amongKeys + ` OR operation` + amongKeys + ` OR id` + amongKeys + ` OR assumeNotNull(duplicate_of)` + amongKeys + `)
		ORDER BY created_at
		LIMIT 20 BY content, operation, outcome, cause, if(state IN ('success', 'cancelled'), toString(toStartOfSecond(created_at)), toString(id))` + longQueries
	rows, err := l.db.Query(ctx, query, clickhouse.Named("workload", workload), keysOf(keys))
	originals, err := store.Collect(rows, err, scanOriginal)
	if err != nil {
		return nil, fmt.Errorf("look for twins: %w", err)
	}
	return originals, nil
}

// OrderedWrites returns the writes of these order keys that were made in the period, by any workload.
func (l *Ledger) OrderedWrites(ctx context.Context, orderKeys []call.Hash, p model.Period) ([]model.OrderedWrite, error) {
	const query = `SELECT order_key, content, if(place = 0, toUnixTimestamp64Micro(started_at), place) FROM records
		PREWHERE created_at BETWEEN fromUnixTimestamp64Milli({from:Int64}) AND fromUnixTimestamp64Milli({to:Int64}) AND order_key` + amongKeys + `
		WHERE attempt = 0 AND method NOT IN ('GET', 'HEAD', 'OPTIONS', 'TRACE')
			AND (state = 'retrying' OR outcome IN ('delivered', 'unknown') OR reason = 'maybe_duplicate')` + longQueries
	rows, err := l.db.Query(ctx, query, clickhouse.Named("from", p.From.UnixMilli()), clickhouse.Named("to", p.To.UnixMilli()), keysOf(orderKeys))
	writes, err := store.Collect(rows, err, func(row driver.Rows, w *model.OrderedWrite) error {
		return row.Scan((*uuid.UUID)(&w.OrderKey), (*uuid.UUID)(&w.Content), (*int64)(&w.Position))
	})
	if err != nil {
		return nil, fmt.Errorf("look for writes between twins: %w", err)
	}
	return writes, nil
}

// NewestWrites returns, for each resource, the workload's newest call since the given time
// to have made each kind of change with each outcome, and the newest twin.
func (l *Ledger) NewestWrites(ctx context.Context, workload string, resources []call.Hash, since time.Time) (map[call.Hash][]model.Write, error) {
	const query = `SELECT resource, order_key, method, patched, toUUID(max(toString(id))),
			argMax(if(reason = 'duplicate', ifNull(duplicate_of, id), id), toString(id)),
			if(outcome IN ('delivered', 'unknown'), toString(outcome), '') AS result
		FROM records
		PREWHERE created_at >= fromUnixTimestamp64Milli({since:Int64}) AND workload = {workload:String} AND resource` + amongKeys + `
		WHERE outcome = 'delivered' OR attempt = 0
		GROUP BY resource, order_key, method, patched, result, reason = 'duplicate'` + longQueries
	rows, err := l.db.Query(ctx, query, clickhouse.Named("since", since.UnixMilli()), clickhouse.Named("workload", workload), keysOf(resources))
	writes, err := byResource(rows, err)
	if err != nil {
		return nil, fmt.Errorf("look for newer writes: %w", err)
	}
	return writes, nil
}

// OldestOwedWrites returns, for each resource, the workload's oldest waiting call that makes each kind of change.
func (l *Ledger) OldestOwedWrites(ctx context.Context, workload string, resources []call.Hash) (map[call.Hash][]model.Write, error) {
	const query = `SELECT resource, order_key, method, patched, toUUID(min(toString(id))) AS oldest, oldest, '' FROM records
		WHERE (created_at, id) IN (SELECT created_at, id FROM owed FINAL WHERE NOT ended AND workload = {workload:String})
			AND attempt = 0 AND workload = {workload:String} AND resource` + amongKeys + `
		GROUP BY resource, order_key, method, patched` + longQueries
	rows, err := l.db.Query(ctx, query, clickhouse.Named("workload", workload), keysOf(resources))
	writes, err := byResource(rows, err)
	if err != nil {
		return nil, fmt.Errorf("look for older writes: %w", err)
	}
	return writes, nil
}

func byResource(rows driver.Rows, err error) (map[call.Hash][]model.Write, error) {
	writes := map[call.Hash][]model.Write{}
	_, err = store.Collect(rows, err, func(row driver.Rows, w *model.Write) error {
		var resource call.Hash
		err := row.Scan((*uuid.UUID)(&resource), (*uuid.UUID)(&w.OrderKey), &w.Method, &w.Fields, &w.ID, &w.Carrier, (*string)(&w.Outcome))
		writes[resource] = append(writes[resource], *w)
		return err
	})
	return writes, err
}

// NewestUnidentifiedWrites is NewestWrites for records of version 1, which name no resource. It
// goes by the recorded URL, and returns only deliveries that replaced the whole.
func (l *Ledger) NewestUnidentifiedWrites(ctx context.Context, workload string, urls []string, since time.Time) (map[string]model.Write, error) {
	const query = `SELECT url, toUUID(max(toString(id))) FROM records
		WHERE created_at >= fromUnixTimestamp64Milli({since:Int64}) AND workload = {workload:String} AND empty(resource)
			AND outcome = 'delivered' AND method IN ('PUT', 'DELETE') AND url IN (SELECT unhex(arrayJoin({urls:Array(String)})))
		GROUP BY url` + longQueries
	encoded := make([]string, len(urls)) // a URL may hold any bytes
	for i, url := range urls {
		encoded[i] = hex.EncodeToString([]byte(url))
	}
	rows, err := l.db.Query(ctx, query, clickhouse.Named("since", since.UnixMilli()), clickhouse.Named("workload", workload), clickhouse.Named("urls", encoded))
	writes := map[string]model.Write{}
	_, err = store.Collect(rows, err, func(row driver.Rows, url *string) error {
		w := model.Write{Outcome: call.Delivered}
		err := row.Scan(url, &w.ID)
		writes[*url] = w
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("look for newer writes: %w", err)
	}
	return writes, nil
}

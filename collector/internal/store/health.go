package store

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// HealthKind tells what the probes found from what a person did.
type HealthKind string

const (
	HealthKindCheck HealthKind = "check"
	HealthKindPause HealthKind = "pause"
)

// The states of HealthKindPause.
const (
	HealthPaused  = "paused"
	HealthResumed = "resumed"
)

// HealthEvent is one change of an API's health or of its pause.
type HealthEvent struct {
	API             string
	Kind            HealthKind
	Seq             uint64    // counts the API's events of this kind; a repeat replaces
	Time            time.Time // set by ClickHouse
	Previous, State string
	Detail, Actor   string
}

const healthColumns = "api, kind, seq, time, previous, state, detail, actor"

func scanHealthEvent(row driver.Rows, e *HealthEvent) error {
	return row.Scan(&e.API, (*string)(&e.Kind), &e.Seq, &e.Time, &e.Previous, &e.State, &e.Detail, &e.Actor)
}

// InsertHealthEvent returns once the event is on disk.
func (s *Store) InsertHealthEvent(ctx context.Context, e HealthEvent) error {
	return s.insert(ctx, "INSERT INTO health_changes (api, kind, seq, previous, state, detail, actor)", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(e.API, string(e.Kind), e.Seq, e.Previous, e.State, e.Detail, e.Actor)
	})
}

// LatestHealthEvents returns each API's latest event of each kind.
func (s *Store) LatestHealthEvents(ctx context.Context) ([]HealthEvent, error) {
	rows, err := s.conn.Query(ctx, "SELECT "+healthColumns+" FROM health_changes FINAL ORDER BY seq DESC LIMIT 1 BY api, kind")
	return collect(rows, err, scanHealthEvent)
}

// HealthEvents returns an API's events up to to, oldest first. They begin with the
// last of each kind before from, which gives the state in which the period began.
func (s *Store) HealthEvents(ctx context.Context, api string, from, to time.Time) ([]HealthEvent, error) {
	const query = "SELECT " + healthColumns + ` FROM health_changes FINAL
		WHERE api = {api:String} AND time <= fromUnixTimestamp64Milli({to:Int64})
			AND (time >= fromUnixTimestamp64Milli({from:Int64}) OR (kind, seq) IN (
				SELECT kind, max(seq) FROM health_changes
				WHERE api = {api:String} AND time < fromUnixTimestamp64Milli({from:Int64}) GROUP BY kind))
		ORDER BY time, seq`
	rows, err := s.conn.Query(ctx, query,
		clickhouse.Named("api", api), clickhouse.Named("from", from.UnixMilli()), clickhouse.Named("to", to.UnixMilli()))
	return collect(rows, err, scanHealthEvent)
}

// RetainHealth removes health events and alerts from before the cutoff, but for
// the last of each series: a pause or an outage may be older than the cutoff and still hold.
func (s *Store) RetainHealth(ctx context.Context, cutoff time.Time) error {
	old := fmt.Sprintf("time < fromUnixTimestamp64Milli(toInt64(%d))", cutoff.UnixMilli())
	for table, series := range map[string]string{"health_changes": "api, kind", "alerts": "api, topic"} {
		superseded := fmt.Sprintf("%s AND (%s, seq) NOT IN (SELECT %[2]s, max(seq) FROM %s.%s WHERE %[1]s GROUP BY %[2]s)",
			old, series, backquote(s.options.Auth.Database), table)
		if err := s.deleteWhere(ctx, table, superseded); err != nil {
			return err
		}
	}
	// An alert that was spared must not look undelivered while it could still be sent.
	return s.deleteWhere(ctx, "alert_deliveries", fmt.Sprintf("%s AND time < toDateTime64(%d, 3)", old, time.Now().AddDate(0, 0, -2).Unix()))
}

package store

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// Alert is one announcement on one topic of one API.
type Alert struct {
	API, Topic     string
	Seq            uint64 // counts the topic's alerts; a repeat replaces
	ID             uuid.UUID
	Time           time.Time
	Level, Event   string
	Owner, Message string
	Receivers      []string
}

// AlertSignal is one call that is to be announced in a group.
type AlertSignal struct {
	API    string
	Event  policy.Event
	CallID uuid.UUID
}

// AlertGroup counts the calls signalled since the last alert for them.
type AlertGroup struct {
	API     string
	Event   policy.Event
	Calls   int64
	Through time.Time // the alert must carry this time: the next group starts after it
}

const alertColumns = "api, topic, seq, id, time, level, event, owner, message"

func scanAlert(row driver.Rows, a *Alert) error {
	return row.Scan(&a.API, &a.Topic, &a.Seq, &a.ID, &a.Time, &a.Level, &a.Event, &a.Owner, &a.Message, &a.Receivers)
}

// InsertAlert makes the alert owed to each of its receivers.
func (s *Store) InsertAlert(ctx context.Context, a Alert) error {
	return s.insert(ctx, "INSERT INTO alerts ("+alertColumns+", receivers)", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(a.API, a.Topic, a.Seq, a.ID, a.Time, a.Level, a.Event, a.Owner, a.Message, a.Receivers)
	})
}

// SettleAlert notes that a receiver has the alert or, with a problem, never will.
func (s *Store) SettleAlert(ctx context.Context, id uuid.UUID, receiver, problem string) error {
	return s.insert(ctx, "INSERT INTO alert_deliveries (alert_id, receiver, error)", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(id, receiver, problem)
	})
}

// LatestAlerts returns up to n of each topic of each API, oldest first.
func (s *Store) LatestAlerts(ctx context.Context, n int) ([]Alert, error) {
	const query = "SELECT * FROM (SELECT " + alertColumns + ", receivers FROM alerts FINAL ORDER BY seq DESC LIMIT {n:UInt32} BY api, topic) ORDER BY seq"
	rows, err := s.conn.Query(ctx, query, clickhouse.Named("n", n))
	return collect(rows, err, scanAlert)
}

// OwedAlerts returns, oldest first, each alert since the given time once for each receiver that is still owed it.
func (s *Store) OwedAlerts(ctx context.Context, since time.Time) ([]Alert, error) {
	const query = "SELECT " + alertColumns + `, [receiver] FROM alerts FINAL ARRAY JOIN receivers AS receiver
		WHERE time >= fromUnixTimestamp64Milli({since:Int64}) AND (id, receiver) NOT IN (
			SELECT alert_id, receiver FROM alert_deliveries WHERE time >= fromUnixTimestamp64Milli({since:Int64}) - INTERVAL 1 HOUR)
		ORDER BY time, seq`
	rows, err := s.conn.Query(ctx, query, clickhouse.Named("since", since.UnixMilli()))
	return collect(rows, err, scanAlert)
}

// InsertAlertSignals is safe to repeat.
func (s *Store) InsertAlertSignals(ctx context.Context, signals []AlertSignal) error {
	return s.insert(ctx, "INSERT INTO alert_signals (api, event, call_id)", len(signals), func(batch driver.Batch, i int) error {
		return batch.Append(signals[i].API, string(signals[i].Event), signals[i].CallID)
	})
}

// AlertGroups returns the groups whose first call has waited for wait, and whose
// last alert is older than interval. It leaves out the latest second, in which
// an insert may have its time and not yet be visible.
func (s *Store) AlertGroups(ctx context.Context, wait, interval time.Duration) ([]AlertGroup, error) {
	const query = `WITH now64(3, 'UTC') - INTERVAL 1 SECOND AS through
		SELECT s.api, s.event, toInt64(uniqExact(s.call_id)), through
		FROM (SELECT * FROM alert_signals WHERE time > through - INTERVAL 1 DAY AND time <= through) AS s
		LEFT JOIN (SELECT api, topic, max(time) AS announced FROM alerts GROUP BY api, topic) AS a ON a.api = s.api AND a.topic = s.event
		WHERE s.time > a.announced AND a.announced <= through - toIntervalMillisecond({interval:Int64})
		GROUP BY s.api, s.event
		HAVING min(s.time) <= now64(3) - toIntervalMillisecond({wait:Int64})`
	rows, err := s.conn.Query(ctx, query, clickhouse.Named("wait", wait.Milliseconds()), clickhouse.Named("interval", interval.Milliseconds()))
	return collect(rows, err, func(row driver.Rows, g *AlertGroup) error {
		return row.Scan(&g.API, (*string)(&g.Event), &g.Calls, &g.Through)
	})
}

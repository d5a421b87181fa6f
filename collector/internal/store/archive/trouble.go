package archive

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

//go:embed sql/latest_attempts.sql
var latestAttemptsSQL string

// troubledAPIs bounds LatestAttempts. Listed APIs come first.
const troubledAPIs = 1000

// LatestAttempts gives the newest attempts since from, newest first, of each API that may have so many failures among them.
func (a *Archive) LatestAttempts(ctx context.Context, from time.Time, each, failures int) (map[string][]model.Sent, error) {
	rows, err := a.db.Query(ctx, latestAttemptsSQL, clickhouse.Named("from", from.UnixMilli()),
		clickhouse.Named("each", each), clickhouse.Named("failures", failures), clickhouse.Named("apis", troubledAPIs))
	latest := map[string][]model.Sent{}
	_, err = store.Collect(rows, err, func(row driver.Rows, api *string) error {
		var s model.Sent
		var status uint16
		err := row.Scan(api, &s.At, &s.Method, &status, (*string)(&s.Outcome), (*string)(&s.Cause), &s.Error, &s.APIFailure)
		s.Status = int(status)
		latest[*api] = append(latest[*api], s)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the latest attempts: %w", err)
	}
	return latest, nil
}

// ForcedPercent is OpenPercent for the time that a person held each breaker open.
func (a *Archive) ForcedPercent(ctx context.Context, from, to time.Time) (map[string]float64, error) {
	return a.percentOfTime(ctx, "forced_open_percent", from, to, false)
}

// ForcedShare is OpenShare for that time.
func (a *Archive) ForcedShare(ctx context.Context, from, to time.Time) (map[string]float64, error) {
	return a.percentOfTime(ctx, "forced_open_percent", from, to, true)
}

// PauseEvents returns the pauses and resumptions of a whole API up to to, oldest first. They begin with the last before from.
func (a *Archive) PauseEvents(ctx context.Context, api string, from, to time.Time) ([]model.Pause, error) {
	const query = `SELECT time, toBool(state = 'paused'), actor, detail FROM health_changes FINAL
		WHERE api = {api:String} AND kind = 'pause' AND time <= fromUnixTimestamp64Milli({to:Int64}) AND seq >= (
			SELECT max(seq) FROM health_changes WHERE api = {api:String} AND kind = 'pause' AND time < fromUnixTimestamp64Milli({from:Int64}))
		ORDER BY seq`
	rows, err := a.db.Query(ctx, query, millisecondPeriod(from, to, clickhouse.Named("api", api))...)
	return store.Collect(rows, err, func(row driver.Rows, p *model.Pause) error { return row.Scan(&p.Time, &p.Paused, &p.Actor, &p.Note) })
}

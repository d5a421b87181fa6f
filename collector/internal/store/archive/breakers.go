package archive

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/breaker"
)

const (
	breakerColumns = "id, time, api, scope, from_state, to_state, reason, forced, until, actor, observing, workload, agent, epoch, generation, partition"
	newestOfEach   = " ORDER BY time DESC, generation DESC LIMIT 1 BY scope, api, partition"

	// maxBreakerEvents bounds one timeline.
	maxBreakerEvents = 10_000
)

// InsertBreakerEvents stores transitions.
func (a *Archive) InsertBreakerEvents(ctx context.Context, events ...model.BreakerEvent) error {
	err := a.db.Insert(ctx, "INSERT INTO breaker_transitions ("+breakerColumns+")", len(events), func(batch driver.Batch, i int) error {
		e := events[i]
		if !e.Forced {
			e.Until = time.Unix(0, 0)
		}
		return batch.Append(e.ID, e.Time, e.API, string(e.Scope), string(e.From), string(e.To), string(e.Reason),
			e.Forced, e.Until, e.Actor, e.Observing, e.Workload, e.Agent, e.Epoch, e.Generation, string(e.Partition))
	})
	if err != nil {
		return fmt.Errorf("insert breaker events: %w", err)
	}
	return nil
}

// BreakerEvents returns the transitions of an API's shared breaker in [from, to),
// oldest first. They are led by the last one before from, which gives the state at that time.
func (a *Archive) BreakerEvents(ctx context.Context, api string, from, to time.Time) ([]model.BreakerEvent, error) {
	args := []any{clickhouse.Named("api", api), clickhouse.Named("from", from.UnixMilli()), clickhouse.Named("to", to.UnixMilli())}
	const ofAPI, ms = "api = {api:String} AND ", "toUnixTimestamp64Milli(time)"
	within, err := a.fleetEvents(ctx, fmt.Sprintf(ofAPI+ms+" >= {from:Int64} AND "+ms+" < {to:Int64} ORDER BY time DESC, generation DESC LIMIT %d", maxBreakerEvents), args...)
	if err != nil {
		return nil, err
	}
	var before []model.BreakerEvent
	if len(within) < maxBreakerEvents {
		before, err = a.fleetEvents(ctx, ofAPI+ms+" < {from:Int64}"+newestOfEach, args...)
	}
	slices.Reverse(within)
	return append(before, within...), err
}

// LastBreakerEvents returns each shared breaker's last transition at or before a time.
func (a *Archive) LastBreakerEvents(ctx context.Context, at time.Time) ([]model.BreakerEvent, error) {
	return a.fleetEvents(ctx, "toUnixTimestamp64Milli(time) <= {at:Int64}"+newestOfEach, clickhouse.Named("at", at.UnixMilli()))
}

// LastOverrides returns the last setting, clearing or expiry of the override of each API and partition.
func (a *Archive) LastOverrides(ctx context.Context) ([]model.BreakerEvent, error) {
	return a.breakerEvents(ctx, "scope IN ('fleet', 'partition') AND reason IN ('forced', 'override_cleared', 'override_expired')"+newestOfEach)
}

// OpenPartitions returns the last transition, at or before a time, of each partition whose shared breaker it left open.
func (a *Archive) OpenPartitions(ctx context.Context, at time.Time) ([]model.BreakerEvent, error) {
	return a.breakerEvents(ctx, "scope = 'partition' AND to_state != 'closed' AND id IN (SELECT id FROM breaker_transitions "+
		"WHERE scope = 'partition' AND toUnixTimestamp64Milli(time) <= {at:Int64}"+newestOfEach+")", clickhouse.Named("at", at.UnixMilli()))
}

func (a *Archive) fleetEvents(ctx context.Context, clauses string, args ...any) ([]model.BreakerEvent, error) {
	return a.breakerEvents(ctx, "scope = 'fleet' AND "+clauses, args...)
}

func (a *Archive) breakerEvents(ctx context.Context, clauses string, args ...any) ([]model.BreakerEvent, error) {
	rows, err := a.db.Query(ctx, "SELECT "+breakerColumns+" FROM breaker_transitions FINAL WHERE "+clauses, args...)
	events, err := store.Collect(rows, err, func(row driver.Rows, e *model.BreakerEvent) error {
		err := row.Scan(&e.ID, &e.Time, &e.API, (*string)(&e.Scope), (*string)(&e.From), (*string)(&e.To), (*string)(&e.Reason),
			&e.Forced, &e.Until, &e.Actor, &e.Observing, &e.Workload, &e.Agent, &e.Epoch, &e.Generation, (*string)(&e.Partition))
		if !e.Forced {
			e.Until = time.Time{}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read breaker events: %w", err)
	}
	return events, nil
}

// NoteAPIs starts the observed time of those APIs that have none yet.
func (a *Archive) NoteAPIs(ctx context.Context, apis []string, now time.Time) error {
	rows, err := a.db.Query(ctx, "SELECT DISTINCT api FROM breaker_apis")
	known, err := store.Collect(rows, err, func(row driver.Rows, api *string) error { return row.Scan(api) })
	if err == nil {
		fresh := slices.DeleteFunc(slices.Clone(apis), func(api string) bool { return slices.Contains(known, api) })
		err = a.db.Insert(ctx, "INSERT INTO breaker_apis (api, first_seen)", len(fresh), func(batch driver.Batch, i int) error { return batch.Append(fresh[i], now) })
	}
	if err != nil {
		return fmt.Errorf("note new APIs: %w", err)
	}
	return nil
}

// RecentOpenPercent is OpenShare for the OpenWindow that ends now.
func (a *Archive) RecentOpenPercent(ctx context.Context) (map[string]float64, error) {
	now := time.Now()
	return a.OpenShare(ctx, now.Add(-model.OpenWindow), now)
}

// OpenPercent gives, by API, how much of a period the API's own failures kept its shared breaker
// open or half-open. Only the part of the period that is past, and in which the API was known, counts.
func (a *Archive) OpenPercent(ctx context.Context, from, to time.Time) (map[string]float64, error) {
	return a.percentOfTime(ctx, "open_percent", from, to, false)
}

// OpenShare is OpenPercent of the whole period. A limit applies to this, so that a new API's first trip is no breach.
func (a *Archive) OpenShare(ctx context.Context, from, to time.Time) (map[string]float64, error) {
	return a.percentOfTime(ctx, "open_percent", from, to, true)
}

func (a *Archive) percentOfTime(ctx context.Context, column string, from, to time.Time, whole bool) (map[string]float64, error) {
	percents := map[string]float64{}
	query := "SELECT api, " + column + " FROM (" + store.OpenTime{From: "{from:Int64}", To: "{to:Int64}", Whole: whole}.SQL() + ")"
	rows, err := a.db.Query(ctx, query, clickhouse.Named("from", from.UnixMilli()), clickhouse.Named("to", to.UnixMilli()))
	_, err = store.Collect(rows, err, func(row driver.Rows, api *string) error {
		var percent float64
		err := row.Scan(api, &percent)
		percents[*api] = percent
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("sum the breakers' open time: %w", err)
	}
	return percents, nil
}

// RetainBreakerEvents removes the events before the cutoff. It spares an override
// in force, and the start of an open period that reaches past the cutoff.
func (a *Archive) RetainBreakerEvents(ctx context.Context, cutoff time.Time) error {
	last, err := a.LastBreakerEvents(ctx, cutoff)
	if err != nil {
		return err
	}
	overrides, err := a.LastOverrides(ctx)
	if err != nil {
		return err
	}
	spared := "toUUID('" + uuid.Nil.String() + "')"
	for _, e := range append(last, overrides...) {
		if e.Forced || e.To != breaker.Closed {
			spared += ", toUUID('" + e.ID.String() + "')"
		}
	}
	return a.db.DeleteWhere(ctx, "breaker_transitions",
		fmt.Sprintf("time <= fromUnixTimestamp64Milli(toInt64(%d)) AND id NOT IN (%s)", cutoff.UnixMilli(), spared))
}

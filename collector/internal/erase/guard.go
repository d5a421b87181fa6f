package erase

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/erasure"
	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	// newestServes is how long a collector goes by the newest tombstone that it has read.
	newestServes = time.Second
	// tombstonesKnownIn is when a batch that was checked before a tombstone has been stored, or will be checked again.
	tombstonesKnownIn = 2 * time.Second
	lateLimit         = time.Minute
)

// Guard keeps an erased call's content from coming back with a repeated or a late record.
// It costs a query a second, and one for each batch that is as old as an erased call.
type Guard struct {
	Store *erasure.Store
	Next  func(context.Context, []model.Row) (int, error)

	mu             sync.Mutex
	newest, readAt time.Time
}

// Receive empties the rows of erased calls, and passes all the rows on.
func (g *Guard) Receive(ctx context.Context, rows []model.Row) (int, error) {
	ids := make([]uuid.UUID, len(rows))
	for i := range rows {
		ids[i] = rows[i].ID
	}
	erased, asOf, err := g.erasedAmong(ctx, ids)
	if err != nil {
		return 0, err
	}
	for i := range rows {
		if erased[model.Key{ID: rows[i].ID, Workload: rows[i].Workload}] || rows[i].Kind == call.KindRetry && erased[model.Key{ID: rows[i].ID}] {
			rows[i].Record = emptied(&rows[i].Record)
		}
	}
	strays, err := g.Next(ctx, rows)
	if time.Since(asOf) >= tombstonesKnownIn {
		err = errors.Join(err, g.checkAgain(ctx, ids, erased))
	}
	return strays, err
}

// checkAgain is for an insert so slow that an erasure may have come and gone.
func (g *Guard) checkAgain(ctx context.Context, ids []uuid.UUID, before map[model.Key]bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lateLimit)
	defer cancel()
	erased, _, err := g.erasedAmong(ctx, ids)
	if err == nil && !maps.Equal(erased, before) {
		_, err = g.Store.EmptyAll(ctx)
	}
	return err
}

// erasedAmong also gives each id with no workload, since a retry's record comes under that of its sender.
func (g *Guard) erasedAmong(ctx context.Context, ids []uuid.UUID) (erased map[model.Key]bool, asOf time.Time, _ error) {
	newest, asOf, err := g.newestFound(ctx)
	if err != nil {
		return nil, asOf, err
	}
	keys, err := g.Store.Tombstones(ctx, slices.DeleteFunc(slices.Clone(ids), func(id uuid.UUID) bool { return call.CreatedAt(id).After(newest) }))
	erased = map[model.Key]bool{}
	for _, key := range keys {
		erased[key], erased[model.Key{ID: key.ID}] = true, true
	}
	return erased, asOf, err
}

func (g *Guard) newestFound(ctx context.Context) (newest, asOf time.Time, _ error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if now := time.Now(); now.Sub(g.readAt) >= newestServes {
		newest, err := g.Store.NewestFound(ctx)
		if err != nil {
			return newest, now, err
		}
		g.newest, g.readAt = newest, now
	}
	return g.newest, g.readAt, nil
}

// emptied names what is kept, so that a field which records gain later is dropped.
func emptied(r *call.Record) call.Record {
	return call.Record{
		Kind: r.Kind, ID: r.ID, ErrandID: r.ErrandID, API: r.API, Unlisted: r.Unlisted, Start: r.Start, Duration: r.Duration,
		Method: r.Method, URL: model.Erased, Status: r.Status, Request: call.Message{Size: r.Request.Size}, Response: call.Message{Size: r.Response.Size},
		Outcome: r.Outcome, Cause: r.Cause, APIFailure: r.APIFailure, WouldRefuse: r.WouldRefuse, RetryAfter: r.RetryAfter, Declined: r.Declined,
		Credentials: r.Credentials, Promised: r.Promised, Reason: r.Reason, Keyed: r.Keyed, Identity: r.Identity, OrderKey: r.OrderKey,
		DuplicateOf: r.DuplicateOf, TraceID: r.TraceID, SpanID: r.SpanID, FirstByte: r.FirstByte,
	}
}

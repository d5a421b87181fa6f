package breakers

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// reconcile brings Redis's overrides into line with ClickHouse, and
// ClickHouse's history into line with a board whose transitions are all stored.
func (b *Breakers) reconcile(ctx context.Context, p *policy.Policy, board *breaker.Board, linked bool) error {
	overrides, err := b.restoreOverrides(ctx, board, linked)
	if err != nil {
		return err
	}
	var names []string
	for _, api := range p.APIs {
		names = append(names, api.Name)
	}
	if err := b.Archive.NoteAPIs(ctx, names, time.Now()); err != nil || !linked {
		return err
	}
	if err := b.endEmptiedPeriods(ctx, board, b.Archive.LastBreakerEvents); err != nil {
		return err
	}
	return b.resync(ctx, p, board, overrides)
}

// restoreOverrides also records the end of those that have expired.
func (b *Breakers) restoreOverrides(ctx context.Context, board *breaker.Board, linked bool) (map[breaker.Name]breaker.Override, error) {
	events, err := b.Archive.LastOverrides(ctx)
	if err != nil {
		return nil, err
	}
	overrides := map[breaker.Name]breaker.Override{}
	var expired []model.BreakerEvent
	for _, e := range events {
		name, o := e.Breaker(), overrideOf(e)
		overrides[name] = o
		b.mu.Lock()
		b.learn(name, o)
		b.mu.Unlock()
		if linked && o.Since > board.Overrides[name].Since {
			if err := b.conn.SetOverride(ctx, name, o); err != nil {
				return nil, err
			}
		}
		if e.Forced && !o.Active(board.Clock.Now()) {
			expired = append(expired, b.after(e, breaker.Closed, breaker.ReasonOverrideExpired, e.Until))
		}
	}
	return overrides, b.record(ctx, expired...)
}

// endEmptiedPeriods closes the breakers that were open when Redis lost its data.
func (b *Breakers) endEmptiedPeriods(ctx context.Context, board *breaker.Board, lastAt func(context.Context, time.Time) ([]model.BreakerEvent, error)) error {
	born := timeOf(board.Born)
	events, err := lastAt(ctx, born)
	if err != nil {
		return err
	}
	var ends []model.BreakerEvent
	for _, last := range events {
		if last.To != breaker.Closed && !last.Forced && last.Epoch != board.Epoch {
			ends = append(ends, b.after(last, breaker.Closed, breaker.ReasonRedisEmptied, born))
		}
	}
	return b.record(ctx, ends...)
}

// resync covers the changes that leave no transition: a failover that lost
// writes, an API that left the policy or had its breaker disabled, and a
// transition that slipped in just behind an override.
func (b *Breakers) resync(ctx context.Context, p *policy.Policy, board *breaker.Board, overrides map[breaker.Name]breaker.Override) error {
	at := timeOf(board.At)
	events, err := b.Archive.LastBreakerEvents(ctx, at)
	if err != nil {
		return err
	}
	lasts := map[string]model.BreakerEvent{}
	for _, api := range p.APIs {
		lasts[api.Name] = model.BreakerEvent{ID: uuid.NewSHA1(eventSpace, []byte(board.Epoch+" "+api.Name)), API: api.Name, To: breaker.Closed}
	}
	for _, e := range events {
		lasts[e.API] = e
	}

	var repairs []model.BreakerEvent
	for name, last := range lasts {
		o := overrides[last.Breaker()]
		if last.Forced || o.Since > board.At || last.Reason == breaker.ReasonOverrideCleared && o.Active(board.At) {
			continue // an override is the truth, and may be newer than what was read
		}
		s := status(p.API(name), board.View(last.Breaker()), o, board.At)
		if s.State == last.To && !s.Forced {
			continue
		}
		since := at
		if s.Forced || s.Since.After(last.Time) {
			since = s.Since
		}
		repair := b.after(last, s.State, breaker.ReasonResync, since)
		repair.Forced, repair.Until, repair.Epoch = s.Forced, s.ForcedUntil, board.Epoch
		repairs = append(repairs, repair)
	}
	return b.record(ctx, repairs...)
}

package breakers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

// Auto, as an override's state, hands the breaker back to its rules.
const Auto = "auto"

const (
	DefaultOverride = time.Hour
	MaxOverride     = 365 * 24 * time.Hour
)

var (
	ErrUnknownAPI  = errors.New("the policy lists no such API")
	ErrBadOverride = errors.New("an override is open, closed or auto, and lasts from 1ms to 365d")
	ErrNoRedis     = errors.New("agents cannot be told of an override while Redis is out of reach")
)

// Override holds a breaker "open" or "closed" for d, or DefaultOverride if d is
// 0; "auto" ends the hold. When a hold ends, the breaker is closed. Once this
// returns nil the override is durable.
func (b *Breakers) Override(ctx context.Context, api, state string, d time.Duration, actor string) error {
	if b.Policy.Current().API(api) == nil {
		return ErrUnknownAPI
	}
	if d == 0 {
		d = DefaultOverride
	}
	to := breaker.State(state)
	if to != breaker.Open && to != breaker.Closed && state != Auto || d < time.Millisecond || d > MaxOverride {
		return ErrBadOverride
	}
	board, _, err := b.conn.Sync(ctx, breaker.Report{})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoRedis, err)
	}
	// Redis may just have been emptied, so the override in force is read from ClickHouse.
	overrides, err := b.restoreOverrides(ctx, board, true)
	if err != nil {
		return err
	}
	held, view := overrides[api], board.View(api)
	now := max(board.Clock.Now(), held.Since+1, view.Since+1)
	before := status(b.Policy.Current().API(api), view, held, now)

	event := store.BreakerEvent{
		ID: call.NewID(), Time: timeOf(now), API: api, Scope: store.ScopeFleet, From: before.State,
		Actor: actor, Observing: b.observing(api, false), Epoch: board.Epoch,
	}
	switch {
	case state != Auto:
		event.To, event.Reason, event.Forced = to, breaker.ReasonForced, true
		event.Until = event.Time.Add(d).Truncate(time.Millisecond)
	case before.Forced:
		event.To, event.Reason = breaker.Closed, breaker.ReasonOverrideCleared
	default:
		return nil
	}
	if err := b.record(ctx, event); err != nil {
		return err
	}

	o := overrideOf(event)
	if err := b.conn.SetOverride(context.WithoutCancel(ctx), api, o); err != nil {
		b.Log.Warn("the override is stored, and reaches the agents when Redis is back", "api", api, "error", err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.learn(api, o)
	return nil
}

func overrideOf(e store.BreakerEvent) breaker.Override {
	return breaker.Override{State: e.To, Since: millisOf(e.Time), Until: millisOf(e.Until)}
}

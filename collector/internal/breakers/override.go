package breakers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

// Auto, as an override's state, hands the breaker back to its rules.
const Auto = "auto"

// ErrNoRedis means that an override was not made.
var ErrNoRedis = errors.New("agents cannot be told of an override while Redis is out of reach")

// Override holds a listed API's breaker "open" or "closed" for d; Auto ends the hold.
// The caller checks the arguments. When a hold ends, the breaker is closed. Once
// this returns nil the override is durable.
func (b *Breakers) Override(ctx context.Context, api, state string, d time.Duration, actor string) error {
	return b.override(ctx, breaker.Name(api), state, d, actor)
}

func (b *Breakers) override(ctx context.Context, name breaker.Name, state string, d time.Duration, actor string) error {
	board, _, err := b.conn.Sync(ctx, breaker.Report{})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoRedis, err)
	}
	// Redis may just have been emptied, so the override in force is read from ClickHouse.
	overrides, err := b.restoreOverrides(ctx, board, true)
	if err != nil {
		return err
	}
	held, view := overrides[name], board.View(name)
	now := max(board.Clock.Now(), held.Since+1, view.Since+1)
	event := b.eventFor(name)
	before := status(b.Policy.Current().API(event.API), view, held, now)
	event.ID, event.Time, event.From, event.Actor, event.Epoch = call.NewID(), timeOf(now), before.State, actor, board.Epoch
	switch {
	case state != Auto:
		event.To, event.Reason, event.Forced = breaker.State(state), breaker.ReasonForced, true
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
	if err := b.conn.SetOverride(context.WithoutCancel(ctx), name, o); err != nil {
		b.Log.Warn("the override is stored, and reaches the agents when Redis is back", "api", event.API, "error", err)
	}
	b.mu.Lock()
	b.learn(name, o)
	b.mu.Unlock()
	b.notify()
	return nil
}

func overrideOf(e model.BreakerEvent) breaker.Override {
	return breaker.Override{State: e.To, Since: millisOf(e.Time), Until: millisOf(e.Until)}
}

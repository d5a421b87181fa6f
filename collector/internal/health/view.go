package health

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/store"
)

const (
	keyPrefix  = "outrigger:v1:health:"
	changedKey = keyPrefix + "changed"

	followEvery = 250 * time.Millisecond
	// rereadEvery covers a writer that could not reach Redis to say that it had written.
	rereadEvery = 5 * time.Second

	redisTimeout = 500 * time.Millisecond
	storeTimeout = 10 * time.Second
)

// view is the latest event of each kind, by API. It never changes once made.
type view struct {
	checks, pauses map[string]store.HealthEvent
}

// Pause holds the API's retries until Resume. Once it returns nil the pause is on disk.
func (m *Monitor) Pause(ctx context.Context, api, actor string) error {
	return m.setPause(ctx, api, actor, store.HealthPaused)
}

// Resume ends a pause. It does not release retries that bad health holds.
func (m *Monitor) Resume(ctx context.Context, api, actor string) error {
	return m.setPause(ctx, api, actor, store.HealthResumed)
}

func (m *Monitor) setPause(ctx context.Context, api, actor, state string) error {
	v, err := m.reload(ctx)
	if err != nil {
		return err
	}
	last := v.pauses[api]
	if (last.State == store.HealthPaused) == (state == store.HealthPaused) {
		return nil
	}
	return m.write(ctx, store.HealthEvent{API: api, Kind: store.HealthKindPause, Seq: last.Seq + 1, Previous: last.State, State: state, Actor: actor})
}

// setState records a state unless ClickHouse already has it. Two collectors
// that do so at once give it the same number, and so write one event.
func (m *Monitor) setState(ctx context.Context, api string, state State, detail string) error {
	v, err := m.reload(ctx)
	if err != nil {
		return err
	}
	last := v.checks[api]
	previous := stateOf(last)
	if previous == state {
		return nil
	}
	m.opts.Log.Info("health changed", "api", api, "state", state, "detail", detail)
	return m.write(ctx, store.HealthEvent{API: api, Kind: store.HealthKindCheck, Seq: last.Seq + 1, Previous: string(previous), State: string(state), Detail: detail})
}

func stateOf(last store.HealthEvent) State {
	if last.State == "" {
		return Unknown
	}
	return State(last.State)
}

func (m *Monitor) write(ctx context.Context, event store.HealthEvent) error {
	if err := m.opts.Store.InsertHealthEvent(ctx, event); err != nil {
		return fmt.Errorf("record that %s is %s: %w", event.API, event.State, err)
	}
	// It has happened. If either of these fails, follow makes up for it.
	hint, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	_ = m.opts.Redis.Set(hint, changedKey, uuid.NewString(), 0).Err()
	_, _ = m.reload(ctx)
	return nil
}

func (m *Monitor) reload(ctx context.Context) (*view, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	m.reading.Lock()
	defer m.reading.Unlock()
	events, err := m.opts.Store.LatestHealthEvents(ctx)
	if err != nil {
		return nil, fmt.Errorf("read health and pauses: %w", err)
	}
	v := &view{checks: map[string]store.HealthEvent{}, pauses: map[string]store.HealthEvent{}}
	for _, event := range events {
		if event.Kind == store.HealthKindPause {
			v.pauses[event.API] = event
		} else {
			v.checks[event.API] = event
		}
	}
	m.view.Store(v)
	return v, nil
}

// follow keeps the view current. Without Redis it reads ClickHouse every second.
func (m *Monitor) follow(ctx context.Context) {
	var seen string
	var read time.Time
	failing := false
	repeat(ctx, followEvery, func() {
		token, err := m.changeToken(ctx)
		patience := rereadEvery
		if err != nil {
			token, patience = seen, time.Second
		}
		if token == seen && time.Since(read) < patience {
			return
		}
		_, err = m.reload(ctx)
		if err == nil {
			seen, read = token, time.Now()
		} else if !failing && ctx.Err() == nil {
			m.opts.Log.Warn("health may be out of date", "error", err)
		}
		failing = err != nil
	})
}

// changeToken is never empty, so that an emptied Redis also reads as a change.
func (m *Monitor) changeToken(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	token, err := m.opts.Redis.Get(ctx, changedKey).Result()
	if errors.Is(err, redis.Nil) {
		token = uuid.NewString()
		err = m.opts.Redis.SetNX(ctx, changedKey, token, 0).Err()
	}
	return token, err
}

func repeat(ctx context.Context, every time.Duration, pass func()) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for ctx.Err() == nil {
		pass()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

package retry

import (
	"context"
	"sync"

	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// unstored holds facts until ClickHouse takes them. Only this collector knows that a
// claim sent nothing, and without its release the call would count as unknown.
// It stays small, since no claim is made while ClickHouse is down.
type unstored struct {
	mu    sync.Mutex
	facts []store.Fact
}

func (u *unstored) add(facts ...store.Fact) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.facts = append(u.facts, facts...)
}

func (u *unstored) take() (facts []store.Fact) {
	u.mu.Lock()
	defer u.mu.Unlock()
	facts, u.facts = u.facts, nil
	return facts
}

func (e *Engine) storeUnstored(ctx context.Context) error {
	facts := e.unstored.take()
	err := e.record(ctx, facts)
	if err != nil {
		e.unstored.add(facts...)
	}
	return err
}

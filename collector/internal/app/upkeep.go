package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// migrate waits for ClickHouse. It gives up only on a server that can never work.
func (p *parts) migrate(ctx context.Context) (fatal error) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	_ = loop.Every(ctx, p.Log, "prepare ClickHouse", 500*time.Millisecond, func(ctx context.Context) error {
		err := p.Store.Migrate(ctx)
		if errors.Is(err, store.ErrTooOld) {
			fatal = err
		}
		if err == nil || fatal != nil {
			done()
		}
		return err
	})
	return fatal
}

func (p *parts) wireUpkeep() {
	every := func(duty string, interval time.Duration, pass func(context.Context) error) {
		p.Go(duty, func(ctx context.Context) error { return loop.Every(ctx, p.Log, duty, interval, pass) })
	}
	every("count calls by the minute", 3*time.Second, p.Store.RollUp)

	ring := p.Ring
	every("reload the key ring", time.Second, func(context.Context) error {
		next, err := readRing(p.Options.Keyring)
		if err == nil && !reflect.DeepEqual(next, ring) {
			ring = next
			p.Fleet.SetRing(ring)
			p.Log.Info("key ring reloaded")
		}
		return err
	})

	var retainedAt time.Time
	every("remove old calls", 2*time.Second, func(ctx context.Context) error {
		keep, now := p.Policy.Current().Retention, time.Now()
		if now.Sub(retainedAt) < min(keep.Calls/10, keep.Rollups/10, time.Hour) {
			return nil
		}
		retainedAt = now
		return errors.Join(p.Store.RetainCalls(ctx, now.Add(-keep.Calls)), p.Store.RetainRollups(ctx, now.Add(-keep.Rollups)))
	})
}

func readRing(path string) (*seal.Ring, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--keyring: %w", err)
	}
	ring, err := seal.ParseRing(text)
	if err != nil {
		return nil, fmt.Errorf("--keyring %s: %w", path, err)
	}
	return ring, nil
}

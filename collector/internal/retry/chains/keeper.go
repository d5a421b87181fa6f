// Package chains keeps the chains of order keys moving, and their marks in Redis true to the ledger.
//
// The engine does both as it settles calls. This is for what no settling follows: an emptied Redis,
// a mark whose call never comes, and a collector that died halfway. Every collector does all of it.
package chains

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/store/ledger"
)

// Keeper runs the duties.
type Keeper struct {
	*retry.Engine
	Log *slog.Logger
}

// Run works until the context ends.
func (k *Keeper) Run(ctx context.Context) error {
	var loops sync.WaitGroup
	every := func(duty string, interval time.Duration, pass func(context.Context) error) {
		loops.Go(func() { _ = loop.Every(ctx, k.Log, duty, interval, pass) })
	}
	every("keep the marks of order keys", 250*time.Millisecond, (&rebuilder{Keeper: k}).pass)
	every("move the chains of order keys", time.Second, (&mover{Keeper: k}).pass)
	every("sweep the marks of order keys", 2*time.Second, (&sweeper{Keeper: k}).pass)
	every("forget calls that have left their chains", time.Minute, func(ctx context.Context) error {
		return k.Ledger.CompactChains(ctx, ledger.EndedKept)
	})
	loops.Wait()
	return nil
}

package app

import (
	"context"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/agent/internal/chains"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
)

// endedWithin is how long a live call waits to hear whether the last of its order key has ended.
const endedWithin = 250 * time.Millisecond

func (a *app) newChains() *chains.Chains {
	return chains.New(chains.Options{File: filepath.Join(a.options.Dir, "order"), Shipped: a.spool.Shipped, Ended: a.ended, Log: a.log})
}

func (a *app) ended(ctx context.Context, id uuid.UUID) bool {
	ctx, cancel := context.WithTimeout(ctx, endedWithin)
	defer cancel()
	result, err := a.uplink.Result(ctx, &control.ResultRequest{CallId: id[:]})
	return err == nil && call.State(result.GetState()) != call.Retrying
}

package chains

import (
	"context"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/order"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	frontsAtOnce = 1000
	// routineEvery is how often the chains are read although nothing seems to have changed.
	routineEvery = time.Minute
)

// mover gives their turns to the calls that no ending call will. It looks at one call of each chain, however long that is.
type mover struct {
	*Keeper
	size     [2]uint64
	stalled  bool
	readAt   time.Time
	restTill time.Time
}

func (m *mover) pass(ctx context.Context) error {
	began := time.Now()
	routine := began.Sub(m.readAt) > routineEvery
	unused := m.size[0] == 0 && !slices.ContainsFunc(m.Policy.Current().APIs, func(api *policy.API) bool { return len(api.Retry.OrderBy) > 0 })
	if began.Before(m.restTill) || unused && !routine {
		return nil
	}
	chains, facts, err := m.Ledger.ChainsSize(ctx)
	size := [2]uint64{chains, facts}
	if err != nil || size == m.size && !m.stalled && !routine {
		return err
	}
	m.size, m.readAt, m.stalled = size, began, chains > 0
	if chains == 0 {
		return nil
	}
	fronts, err := m.Ledger.StalledFronts(ctx, m.Now())
	if err != nil {
		return err
	}
	m.stalled, m.restTill = len(fronts) > 0, began.Add(min(10*time.Since(began), 10*time.Second))
	for part := range slices.Chunk(fronts, frontsAtOnce) {
		if err := m.GiveTurns(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

// sweeper goes round the marks, a page at a time. One that stands for nothing, and that
// no call waits behind, would otherwise stay until it had queued a call for no reason.
type sweeper struct {
	*Keeper
	after order.Mark
}

func (s *sweeper) pass(ctx context.Context) error {
	page, err := s.Marks.Scan(ctx, s.after)
	if err != nil {
		return err
	}
	if s.after = (order.Mark{}); len(page) == order.ScanPage {
		s.after = page[len(page)-1].Mark
	}
	return s.DropVoidMarks(ctx, page, lifecycle.LongestPatience)
}

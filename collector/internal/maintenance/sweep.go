package maintenance

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	sweepEvery = 5 * time.Second
	// foldWithin is the time that the writer of a fact has to fold it.
	foldWithin = 10 * time.Second
	// lookBack is how far a new collector looks for facts that a dead one left unfolded.
	lookBack = 24 * time.Hour
)

// sweeper settles the calls that no dispatcher will look at: those past max_age
// in a held queue, and those whose newest fact was never folded. It needs no Redis.
type sweeper struct {
	*Maintenance
	foldedTo time.Time
	// expiredAt is when endpoints' shorter terms were last applied, under the policy expiredBy.
	expiredAt time.Time
	expiredBy *policy.Policy
}

func newSweeper(m *Maintenance) *sweeper {
	return &sweeper{Maintenance: m, foldedTo: m.Now().Add(-lookBack)}
}

func (s *sweeper) pass(ctx context.Context) error {
	if err := s.expire(ctx); err != nil {
		return err
	}
	to := s.Now().Add(-foldWithin)
	// The periods overlap, since a fact is stamped before its insert.
	stale, err := s.Ledger.StaleStates(ctx, s.foldedTo.Add(-foldWithin), to, owedAPage)
	if err != nil {
		return err
	}
	if err := s.Settle(ctx, stale); err != nil {
		return err
	}
	if len(stale) < owedAPage {
		s.foldedTo = to
	}
	return nil
}

func (s *sweeper) expire(ctx context.Context) error {
	backlog, err := s.Ledger.Backlog(ctx)
	if err != nil {
		return err
	}
	p := s.Policy.Current()
	overdue := map[time.Duration][]model.Queue{} // by max_age, which many APIs share
	for _, owed := range backlog {
		if maxAge := lifecycle.MaxAge(p, owed.API); s.Now().Sub(owed.Oldest) >= maxAge {
			overdue[maxAge] = append(overdue[maxAge], owed.Queue)
		}
	}
	for maxAge, queues := range overdue {
		if err := s.settleOwed(ctx, model.OwedFilter{Queues: queues, OwedBefore: s.Now().Add(-maxAge)}); err != nil {
			return err
		}
	}
	return s.expireEndpoints(ctx, p, backlog)
}

// expireEndpoints settles the calls that have newly passed a max_age which is shorter than their API's longest.
// Those of other endpoints stay owed, and are not looked at again.
func (s *sweeper) expireEndpoints(ctx context.Context, p *policy.Policy, backlog []model.QueueBacklog) error {
	now := s.Now()
	for _, owed := range backlog {
		for _, maxAge := range lifecycle.ShorterMaxAges(p, owed.API) {
			filter := model.OwedFilter{Queues: []model.Queue{owed.Queue}, OwedBefore: now.Add(-maxAge)}
			if p == s.expiredBy {
				filter.OwedSince = s.expiredAt.Add(-maxAge - foldWithin)
			}
			if owed.Oldest.After(filter.OwedBefore) {
				continue
			}
			if err := s.settleOwed(ctx, filter); err != nil {
				return err
			}
		}
	}
	s.expiredAt, s.expiredBy = now, p
	return nil
}

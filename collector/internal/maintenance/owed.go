package maintenance

import (
	"context"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/ledger"
)

// owedAPage keeps the collector's memory flat however long a queue is.
const owedAPage = 10000

// eachOwed visits the waiting calls that the filter selects, a page at a time.
func (m *Maintenance) eachOwed(ctx context.Context, filter model.OwedFilter, visit func([]model.Owed) error) error {
	if len(filter.Queues)+len(filter.Lines) == 0 {
		return nil
	}
	for after := uuid.Nil; ; {
		page, err := m.Ledger.OwedCalls(ctx, filter, after, owedAPage)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visit(page); err != nil || len(page) < owedAPage {
			return err
		}
		after = page[len(page)-1].ID
	}
}

// settleOwed settles the waiting calls that the filter selects.
func (m *Maintenance) settleOwed(ctx context.Context, filter model.OwedFilter) error {
	return m.eachOwed(ctx, filter, func(page []model.Owed) error {
		ids := make([]uuid.UUID, len(page))
		for i := range page {
			ids[i] = page[i].ID
		}
		return m.Settle(ctx, ids)
	})
}

func (m *Maintenance) compactOwed(ctx context.Context) error {
	return m.Ledger.CompactOwed(ctx, ledger.EndedKept)
}

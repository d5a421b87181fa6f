package retry

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
)

// marksJudged is how many of the marks before a call are looked into at a time.
const marksJudged = 16

// Waits returns what holds back each of the calls that is not first in its chain, by the ledger and by the marks.
func (e *Engine) Waits(ctx context.Context, calls []*lifecycle.History) (map[*lifecycle.History]*model.Wait, error) {
	calls = slices.DeleteFunc(slices.Clone(calls), func(h *lifecycle.History) bool { return !h.Ordered() })
	keys := make([]call.Hash, len(calls))
	for i, h := range calls {
		keys[i] = h.Origin.OrderKey
	}
	fronts, err := e.Ledger.Fronts(ctx, keys, 1, e.Now())
	if err != nil {
		return nil, err
	}
	waits := map[*lifecycle.History]*model.Wait{}
	first := slices.DeleteFunc(calls, func(h *lifecycle.History) bool {
		if chain := fronts[h.Origin.OrderKey]; len(chain) > 0 && chain[0].Compare(h.Mark()) < 0 {
			waits[h] = &model.Wait{Behind: chain[0].ID}
		}
		return waits[h] != nil
	})
	marked, err := e.behindMarks(ctx, first)
	for h, wait := range marked {
		waits[h] = wait
	}
	return waits, err
}

// WaitOf is Waits for one call. It is nil for a call that is not owed, or is first in its chain.
func (e *Engine) WaitOf(ctx context.Context, key model.Key) (*model.Wait, error) {
	histories, err := e.Histories(ctx, []uuid.UUID{key.ID})
	h := histories[key]
	if err != nil || h == nil || !h.Open() || !h.Ordered() {
		return nil, err
	}
	waits, _ := e.Waits(ctx, []*lifecycle.History{h}) // the call can be shown without Redis
	return waits[h], nil
}

// behindMarks returns what Redis says holds back each call. On the way it removes the marks that stand for nothing.
func (e *Engine) behindMarks(ctx context.Context, calls []*lifecycle.History) (map[*lifecycle.History]*model.Wait, error) {
	waits, p := map[*lifecycle.History]*model.Wait{}, e.Policy.Current()
	for len(calls) > 0 {
		marks := make([]order.Mark, len(calls))
		for i, h := range calls {
			marks[i] = h.Mark()
		}
		ahead, whole, err := e.Marks.Ahead(ctx, marks, marksJudged)
		if err != nil {
			return nil, err
		}
		known, err := e.marked(ctx, slices.Concat(ahead...))
		if err != nil {
			return nil, err
		}
		var void []order.Mark
		var further []*lifecycle.History
		for i, h := range calls {
			wait, its := lifecycle.Obstacle(ahead[i], known, lifecycle.Patience(p, h.Origin.API), e.Now())
			switch void = append(void, its...); {
			case wait != nil:
				waits[h] = wait
			case !whole:
				waits[h] = &model.Wait{Rebuilding: true}
			case len(its) == marksJudged:
				further = append(further, h)
			}
		}
		if err := e.Marks.Remove(ctx, void...); err != nil {
			return nil, err
		}
		calls = further
	}
	return waits, nil
}

// DropVoidMarks removes those of the marks that stand for nothing.
func (e *Engine) DropVoidMarks(ctx context.Context, seen []order.Sighting, patience time.Duration) error {
	known, err := e.marked(ctx, seen)
	if err != nil {
		return err
	}
	_, void := lifecycle.Obstacle(seen, known, patience, e.Now())
	return e.Marks.Remove(ctx, void...)
}

// marked returns the calls that the marks stand for, as far as the ledger has them.
func (e *Engine) marked(ctx context.Context, seen []order.Sighting) (map[order.Mark]*lifecycle.History, error) {
	ids := make([]uuid.UUID, len(seen))
	for i := range seen {
		ids[i] = seen[i].ID
	}
	histories, err := e.Histories(ctx, ids)
	byID := make(map[uuid.UUID]*lifecycle.History, len(histories))
	for key, h := range histories {
		if byID[key.ID] == nil || h.Open() { // another workload may have reused the id
			byID[key.ID] = h
		}
	}
	known := make(map[order.Mark]*lifecycle.History, len(seen))
	for _, s := range seen {
		known[s.Mark] = byID[s.ID]
	}
	return known, err
}

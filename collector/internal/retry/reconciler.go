package retry

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/store"
)

const (
	compareEvery = 5 * time.Second
	// owedAPage keeps the collector's memory flat however long a queue is.
	owedAPage = 10000
)

// reconciler copies what ClickHouse says is owed into the schedule: at once
// after Redis was emptied or missed a write, when a queue stays shorter than its
// backlog, and now and then for a flowing queue in any case.
type reconciler struct {
	*Engine
	epoch      string
	comparedAt time.Time
	queues     map[store.Queue]reconciled
}

type reconciled struct {
	at    time.Time
	short bool // at the last comparison; once may be calls in passage between the two stores
}

func newReconciler(e *Engine) *reconciler { return &reconciler{Engine: e} }

func (r *reconciler) pass(ctx context.Context) error {
	epoch, err := r.schedule.epoch(ctx)
	if err != nil {
		return err
	}
	if r.scheduleBehind.Swap(false) || epoch != r.epoch {
		r.epoch, r.queues, r.comparedAt = epoch, nil, time.Time{}
	}
	if r.now().Sub(r.comparedAt) < compareEvery {
		return nil
	}
	backlog, err := r.Store.Backlog(ctx)
	if err != nil {
		return err
	}
	r.metrics.backlog.Store(&backlog)
	queues := make(map[store.Queue]reconciled, len(backlog))
	for _, owed := range backlog {
		if queues[owed.Queue], err = r.reconcile(ctx, owed); err != nil {
			return err
		}
	}
	r.queues, r.comparedAt = queues, r.now()
	return r.unlistEmpty(ctx)
}

func (r *reconciler) reconcile(ctx context.Context, owed store.QueueBacklog) (reconciled, error) {
	size, err := r.schedule.size(ctx, owed.Queue)
	if err != nil {
		return reconciled{}, err
	}
	last, short := r.queues[owed.Queue], size < owed.Count
	hold, _ := r.route(owed.Queue, r.Policy.Current().API(owed.API))
	// A copy costs time in proportion to the queue, so a long one is copied less often.
	cost := time.Duration(owed.Count) * time.Millisecond
	since := r.now().Sub(last.at)
	routine := !hold.blocks() && since > 20*time.Second+cost
	if !last.at.IsZero() && !routine && (!short || !last.short || since < cost/10) {
		return reconciled{at: last.at, short: short}, r.schedule.list(ctx, owed.Queue)
	}
	err = r.eachOwed(ctx, owed.Queue, r.now().Add(time.Hour), func(page []store.Owed) error {
		return r.schedule.restore(ctx, owed.Queue, page)
	})
	return reconciled{at: r.now()}, err
}

func (r *reconciler) unlistEmpty(ctx context.Context) error {
	listed, err := r.schedule.queues(ctx)
	if err != nil {
		return err
	}
	for _, queue := range listed {
		if _, owed := r.queues[queue]; owed {
			continue
		}
		size, err := r.schedule.size(ctx, queue)
		if err == nil && size == 0 {
			err = r.schedule.unlist(ctx, queue)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachOwed visits, a page at a time, the queue's calls that have been owed since before the given time.
func (e *Engine) eachOwed(ctx context.Context, queue store.Queue, before time.Time, visit func([]store.Owed) error) error {
	for after := uuid.Nil; ; {
		page, err := e.Store.OwedCalls(ctx, queue, before, after, owedAPage)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visit(page); err != nil || len(page) < owedAPage {
			return err
		}
		after = page[len(page)-1].ID
	}
}

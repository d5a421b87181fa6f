package breakers

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/breaker"
)

const (
	reconcileEvery = 30 * time.Second
	passTimeout    = 30 * time.Second
)

// historian is what keepHistory remembers between passes.
type historian struct {
	*Breakers
	epoch, policyVersion string
	ended                breaker.Millis // the latest end of an override
	wasLinked            bool
	reconciled           time.Time
}

// keepHistory does all the waiting on ClickHouse.
func (b *Breakers) keepHistory(ctx context.Context) {
	h := historian{Breakers: b}
	_ = loop.EveryOrWoken(ctx, b.Log, "keep the breakers' history", time.Second, b.wake, h.pass)
}

func (h *historian) pass(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	h.mu.Lock()
	board, linked, entries := h.board, h.linked, slices.Collect(maps.Keys(h.unstored))
	var ended breaker.Millis
	for _, o := range h.overrides {
		if !o.Active(board.Clock.Now()) {
			ended = max(ended, o.Until)
		}
	}
	h.mu.Unlock()

	if err := h.drain(ctx, entries); err != nil {
		return err
	}
	current := h.Policy.Current()
	if board.Epoch != h.epoch || linked != h.wasLinked || current.Version() != h.policyVersion || ended > h.ended || time.Since(h.reconciled) > reconcileEvery {
		if err := h.reconcile(ctx, current, board, linked); err != nil {
			return err
		}
		if linked && (board.Epoch != h.epoch || !h.wasLinked) {
			if err := h.endEmptiedPeriods(ctx, board, h.Archive.OpenPartitions); err != nil {
				return err
			}
		}
		h.epoch, h.wasLinked, h.policyVersion = board.Epoch, linked, current.Version()
		h.ended, h.reconciled = ended, time.Now()
	} else if !slices.ContainsFunc(entries, func(e breaker.Entry) bool { return !e.Name.OfPartition() }) {
		return nil
	}

	percents, err := h.Archive.RecentOpenPercent(ctx)
	if err != nil {
		return err
	}
	h.mu.Lock()
	h.openPercent = percents
	h.mu.Unlock()
	return nil
}

// drain moves entries from Redis's log to ClickHouse.
func (h *historian) drain(ctx context.Context, entries []breaker.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	var events []model.BreakerEvent
	for _, e := range entries {
		if e.Valid() {
			events = append(events, h.eventOf(e))
		} else {
			h.Log.Warn("dropped a malformed entry of the breaker log in Redis")
		}
	}
	if err := h.Archive.InsertBreakerEvents(ctx, events...); err != nil {
		return err
	}
	if err := h.Admin.InsertAlertSignals(ctx, signalsOf(events)); err != nil {
		return err
	}
	err := h.conn.Forget(ctx, entries) // if this fails, the watcher finds them again
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range entries {
		delete(h.unstored, e)
	}
	return err
}

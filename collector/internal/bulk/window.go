package bulk

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// A bulk action has only a window of its calls with the scheduler at a time,
// oldest first. That bounds the collector's memory, and what a stop has to
// take back, however many calls matched.
const (
	// Limit: calls of a bulk retry, for one API and workload, that show as retrying at once.
	callsPerQueue = 4000
	callsInAll    = 5 * callsPerQueue
	// stuckAfter is how long the calls of some accounts or order keys may keep the others' out of the window.
	stuckAfter = 5 * time.Second
)

// window is the calls of one bulk action that the runner has in hand. It moves
// forward through the list, which it so reads once, and can be opened afresh at any time.
type window []*strand

// strand is a part of the list that moves by itself: one long queue, so that it holds up no other, or all the short ones.
type strand struct {
	queues    []model.Queue
	size      int
	open      []model.BulkCall
	after     uuid.UUID
	exhausted bool
	filledAt  time.Time
	passed    bool // it has left calls with the scheduler, and must come back for their results
}

func (s *Service) openWindow(ctx context.Context, id uuid.UUID) (window, error) {
	queues, err := s.Admin.BulkQueues(ctx, id)
	var w window
	short := &strand{size: callsInAll}
	for _, q := range queues {
		if q.Count > callsPerQueue {
			w = append(w, &strand{queues: []model.Queue{q.Queue}})
		} else {
			short.queues = append(short.queues, q.Queue)
		}
	}
	for _, long := range w {
		long.size = min(callsPerQueue, max(callsInAll/(len(w)+1), 1))
		short.size -= long.size
	}
	if len(short.queues) > 0 {
		w = append(w, short)
	}
	return w, err
}

// fill tops the window up, and returns the calls in it.
func (s *Service) fill(ctx context.Context, b model.Bulk, w window) (open []model.BulkCall, _ error) {
	for _, st := range w {
		for again := true; again; again = st.passed && len(st.open) == 0 {
			st.makeWay(b.Phase == model.BulkStopping, s.stuck(st))
			if err := s.topUp(ctx, b.ID, st); err != nil {
				return nil, err
			}
		}
		open = append(open, st.open...)
	}
	return open, nil
}

func (s *Service) topUp(ctx context.Context, id uuid.UUID, st *strand) error {
	if st.exhausted || st.full() {
		return nil
	}
	room := st.size - len(st.open)
	next, err := s.Admin.NextBulkCalls(ctx, id, st.queues, st.after, room)
	if err != nil {
		return err
	}
	if st.open, st.exhausted, st.filledAt = append(st.open, next...), len(next) < room, s.Now(); !st.exhausted {
		st.after = next[len(next)-1].ID
	}
	return nil
}

func (st *strand) full() bool { return st.size-len(st.open) <= st.size/4 }

// stuck reports whether the strand's calls have long been with the scheduler, and may wait for something that the next would not.
func (s *Service) stuck(st *strand) bool {
	p := s.Policy.Current()
	divided := func(q model.Queue) bool {
		api := p.API(q.API)
		return api != nil && len(api.PartitionBy)+len(api.Retry.OrderBy) > 0
	}
	unbegun := func(c model.BulkCall) bool { return c.Result == model.BulkMatched }
	return s.Now().Sub(st.filledAt) > stuckAfter && slices.ContainsFunc(st.queues, divided) && !slices.ContainsFunc(st.open, unbegun)
}

// makeWay moves a stuck strand past its calls, and starts one that has done so again: at the end of its list, or for a stop.
func (st *strand) makeWay(stopping, stuck bool) {
	switch {
	case st.passed && (stopping || st.exhausted && (stuck || len(st.open) == 0)):
		st.open, st.after, st.exhausted, st.passed = nil, uuid.Nil, false, false
	case stuck && !stopping && !st.exhausted && st.full():
		st.open, st.passed = nil, true
	}
}

// note takes in results that have been stored, and lets go of the calls that need nothing more.
func (w window) note(changed []model.BulkCall) {
	results := make(map[uuid.UUID]model.BulkResult, len(changed))
	for _, c := range changed {
		results[c.ID] = c.Result
	}
	for _, st := range w {
		for i := range st.open {
			st.open[i].Result = cmp.Or(results[st.open[i].ID], st.open[i].Result)
		}
		st.open = slices.DeleteFunc(st.open, func(c model.BulkCall) bool { return c.Result != model.BulkMatched && c.Result != model.BulkQueued })
	}
}

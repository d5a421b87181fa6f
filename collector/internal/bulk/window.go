package bulk

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// A bulk action has only a window of its calls with the scheduler at a time,
// oldest first. That bounds the collector's memory, and what a stop has to
// take back, however many calls matched.
const (
	callsPerQueue = 4000
	callsInAll    = 5 * callsPerQueue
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
func (s *Service) fill(ctx context.Context, id uuid.UUID, w window) (open []model.BulkCall, _ error) {
	for _, st := range w {
		if room := st.size - len(st.open); !st.exhausted && room > st.size/4 {
			next, err := s.Admin.NextBulkCalls(ctx, id, st.queues, st.after, room)
			if err != nil {
				return nil, err
			}
			if st.open, st.exhausted = append(st.open, next...), len(next) < room; !st.exhausted {
				st.after = next[len(next)-1].ID
			}
		}
		open = append(open, st.open...)
	}
	return open, nil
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

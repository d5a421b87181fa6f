package schedule

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
)

// Entry is a call's place in the schedule.
type Entry struct {
	Line  model.Line
	Lane  Lane
	ID    uuid.UUID
	Due   time.Time
	Ended bool // it has no place
}

// EntryOf places a call by its next step.
func EntryOf(h *lifecycle.History, next lifecycle.Step) Entry {
	e := Entry{Line: h.Line(), Lane: OrdinaryLane, ID: h.Origin.ID, Due: next.Due, Ended: !h.Open()}
	switch {
	case h.Pending && h.Request.Urgent:
		e.Lane = UrgentLane
	case !h.Pending && h.Last.Outcome == call.Unauthorized:
		e.Lane = LoginLane
	}
	return e
}

// Put does not fail: the truth is in the ledger, and the reconciler copies it here later.
func (s *Schedule) Put(ctx context.Context, entries []Entry) {
	ctx, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	if s.write(ctx, entries, false) != nil {
		s.behind.Store(true)
	}
}

// Restore adds the calls that are missing, and brings forward those that are late.
func (s *Schedule) Restore(ctx context.Context, owed []model.Owed) error {
	entries := make([]Entry, len(owed))
	for i, c := range owed {
		entries[i] = Entry{Line: c.Line, Lane: OrdinaryLane, ID: c.ID, Due: c.DueAt}
		if c.Unauthorized {
			entries[i].Lane = LoginLane
		}
	}
	return s.write(ctx, entries, true)
}

func (s *Schedule) write(ctx context.Context, entries []Entry, restoring bool) error {
	byQueue, waiting := map[model.Queue][]Entry{}, map[model.Queue]bool{}
	for _, e := range entries {
		byQueue[e.Line.Queue] = append(byQueue[e.Line.Queue], e)
		if !e.Ended {
			waiting[e.Line.Queue] = true
		}
	}
	var runs []invocation
	var queues []model.Queue // of each run
	for queue, entries := range byQueue {
		for part := range slices.Chunk(entries, itemsAScript) {
			args := []any{queue.Workload, s.LaneSize(), leastShare, s.queueSize(), time.Now().UnixMilli(), restoring}
			for _, e := range part {
				lane := slices.Index(lanes, e.Lane) + 1
				if e.Ended {
					lane = 0
				}
				args = append(args, string(e.Line.Partition), string(e.ID[:]), lane, e.Due.UnixMilli())
			}
			runs, queues = append(runs, invocation{queue.API, args}), append(queues, queue)
		}
	}
	replies, err := s.runAll(ctx, putScript, runs)
	if err != nil {
		return err
	}
	var spilled []model.Line
	for i, reply := range replies {
		if partitions, _ := reply.StringSlice(); !restoring {
			spilled = append(spilled, linesOf(queues[i], partitions)...)
		}
	}
	return errors.Join(s.List(ctx, slices.Collect(maps.Keys(waiting))), s.noteSpilled(ctx, spilled))
}

package retry

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
)

// markWithin keeps a frozen Redis from holding up ingest.
const markWithin = time.Second

// chainChanges is what one settling learns of ordered calls.
type chainChanges struct {
	standings  []model.Standing
	held, left []order.Mark
	unsure     map[call.Hash]bool // the chains whose front may lack its turn
}

func (c *chainChanges) note(h *lifecycle.History, facts int, now time.Time) {
	if !h.Ordered() {
		return
	}
	if c.unsure == nil {
		c.unsure = map[call.Hash]bool{}
	}
	mark := h.Mark()
	c.standings = append(c.standings, h.Standing(facts))
	if h.HoldsChain(now) {
		c.held = append(c.held, mark)
	} else {
		c.left = append(c.left, mark)
	}
	if h.AwaitsTurn() || !h.HoldsChain(now) {
		c.unsure[mark.Key] = true
	}
}

// advance brings the marks up to date, and gives the front of each chain its turn. What it fails at, chains.Keeper makes good.
func (e *Engine) advance(ctx context.Context, c *chainChanges) {
	if len(c.standings) == 0 {
		return
	}
	marking, cancel := context.WithTimeout(ctx, markWithin)
	defer cancel()
	if e.Marks.Confirm(marking, c.held...) != nil {
		e.marksMissed.Store(true)
	}
	if e.Marks.Remove(marking, c.left...) != nil {
		return
	}
	fronts, _ := e.Ledger.Fronts(ctx, slices.Collect(maps.Keys(c.unsure)), 1, e.Now())
	var waiting []model.Standing
	for _, chain := range fronts {
		if !chain[0].HasTurn && !chain[0].Ended {
			waiting = append(waiting, chain[0])
		}
	}
	_ = e.GiveTurns(ctx, waiting)
}

// NoteOrdered tells Redis how the chains are moving. Without that they only drain more slowly.
func (e *Engine) NoteOrdered(ctx context.Context, retries []order.Retry) {
	if len(retries) > 0 {
		ctx, cancel := context.WithTimeout(ctx, markWithin)
		defer cancel()
		_ = e.Marks.Note(ctx, retries)
	}
}

// TakeMarksMissed reports whether this collector has failed to mark a call since it was last asked.
func (e *Engine) TakeMarksMissed() bool { return e.marksMissed.Swap(false) }

// GiveTurns takes calls that are first in the ledger's chains, and makes due those that no mark holds back.
func (e *Engine) GiveTurns(ctx context.Context, fronts []model.Standing) error {
	if len(fronts) == 0 {
		return nil
	}
	ids := make([]uuid.UUID, len(fronts))
	for i, front := range fronts {
		ids[i] = front.ID
	}
	known, err := e.Ledger.Facts(ctx, ids)
	if err != nil {
		return err
	}
	var waiting []*lifecycle.History
	var outdated []model.Standing
	for _, front := range fronts {
		facts := known[front.Call()]
		switch h, ok := lifecycle.Fold(facts); {
		case !ok: // its facts are gone
			front.Ended, front.HasTurn, front.Facts = true, false, math.MaxUint32
			outdated = append(outdated, front)
		case h.AwaitsTurn() && len(h.Live) > 0: // it follows in a run
		case h.AwaitsTurn():
			waiting = append(waiting, &h)
		case h.Open() != front.HasTurn || !h.HoldsChain(e.Now()):
			outdated = append(outdated, h.Standing(len(facts)))
		}
	}
	if err := e.Ledger.PutStandings(ctx, outdated); err != nil {
		return err
	}
	waits, err := e.behindMarks(ctx, waiting)
	if err != nil {
		return err
	}
	var turns []model.Fact
	for _, h := range waiting {
		if waits[h] == nil {
			turns = append(turns, h.Turn(true, e.Now()))
		}
	}
	if len(turns) > 0 {
		defer e.Schedule.Wake()
	}
	return e.Record(ctx, turns)
}

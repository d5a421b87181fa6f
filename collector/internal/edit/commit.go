package edit

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
)

const (
	commitLimit = 30 * time.Second
	// abandonedAfter is well past when anything that a commit sent could still be stored, and well within lifecycle.HandOverWithin.
	abandonedAfter = 4 * commitLimit
)

// commit ends the parents, and makes a child for each whose edit stands. One that met another edit, or an attempt, is refused as under way.
func (s Service) commit(ctx context.Context, drafts []*Draft, askOf lifecycle.Asks) error {
	drafts = slices.DeleteFunc(slices.Clone(drafts), func(d *Draft) bool { return d.Refusal != nil })
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitLimit)
	defer cancel()
	edits, ends := make([]model.Edit, len(drafts)), []model.Fact{}
	for i, d := range drafts {
		ask := askOf(d.Parent.ID)
		edits[i] = model.Edit{Parent: d.Parent, Child: d.row.ID, AskID: ask.ID, Single: ask.Single}
		ends = append(ends, d.call.Edit(d.row.ID, s.Now())...)
	}
	if err := s.Ledger.OpenEdits(ctx, edits); err != nil {
		return err
	}
	if err := s.Ledger.AppendFacts(ctx, ends); err != nil {
		return err
	}
	known, err := s.Ledger.Facts(ctx, model.CallIDs(ends))
	if err != nil {
		return err
	}
	var children []model.Row
	var twinEnds []model.Fact
	for _, d := range drafts {
		if !d.call.EditStands(known[d.Parent]) {
			d.Refusal = lifecycle.ErrUnderWay
			continue
		}
		d.Child, children, twinEnds = d.row.ID, append(children, d.row), append(twinEnds, d.call.Absorb(s.Now())...)
	}
	if err := s.Archive.InsertRows(ctx, children); err != nil {
		return err
	}
	if err := s.Record(ctx, twinEnds); err != nil {
		return err
	}
	return s.conclude(ctx, edits)
}

// conclude has each child that was stored sent, and gives the other parents their earlier states back. It may be repeated.
func (s Service) conclude(ctx context.Context, edits []model.Edit) error {
	var parents, children []uuid.UUID
	for _, e := range edits {
		parents, children = append(parents, e.Parent.ID), append(children, e.Child)
	}
	originals, err := s.Ledger.Originals(ctx, children)
	if err != nil {
		return err
	}
	stored, ordered := map[uuid.UUID]bool{}, map[uuid.UUID]bool{}
	for _, o := range originals {
		stored[o.ID], ordered[o.ID] = true, !o.OrderKey.IsZero()
	}
	var ofParents []model.Fact
	asked := map[lifecycle.Ask][]uuid.UUID{}
	for _, e := range edits {
		if ask := (lifecycle.Ask{ID: e.AskID, Single: e.Single}); stored[e.Child] {
			asked[ask] = append(asked[ask], e.Child)
		} else {
			ofParents = append(ofParents, lifecycle.UndoEdit(e, s.Now())...)
		}
		if ordered[e.Child] {
			ofParents = append(ofParents, lifecycle.HandOver(e, s.Now()))
		}
	}
	// Children come first, so that a write is never shown as dealt with while nothing carries it.
	for ask, ids := range asked {
		if _, err := s.Request(ctx, ids, ask); err != nil {
			return err
		}
	}
	if err := s.Record(ctx, ofParents, parents...); err != nil {
		return err
	}
	return s.Ledger.CloseEdits(ctx, edits)
}

// Run concludes the edits whose collectors failed part of the way, until the context ends. Any number of collectors may.
func (s Service) Run(ctx context.Context, log *slog.Logger) error {
	return loop.Every(ctx, log, "conclude abandoned edits", commitLimit, func(ctx context.Context) error {
		return s.concludeAbandoned(ctx, abandonedAfter)
	})
}

func (s Service) concludeAbandoned(ctx context.Context, age time.Duration) error {
	edits, err := s.Ledger.AbandonedEdits(ctx, age)
	if err != nil || len(edits) == 0 {
		return err
	}
	return s.conclude(ctx, edits)
}

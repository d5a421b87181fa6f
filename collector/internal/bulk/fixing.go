package bulk

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/edit"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
)

var errProgramErased = fmt.Errorf("%w: an erasure has removed the program", edit.ErrNotEditable)

// fixing is retrying, but of copies that a program has fixed. It lists the parents, and gives each the result of its child.
type fixing struct{ retrying }

func (f fixing) judge(ctx context.Context, ids []uuid.UUID, allowDuplicate bool) (map[uuid.UUID]error, error) {
	program, err := f.Keyring.Current().OpenJob(f.ID, []byte(f.Program))
	if err != nil {
		return nil, err
	}
	answers := allRefused(ids, lifecycle.ErrNotFound)
	return answers, edit.Service{Engine: f.Engine}.Preview(ctx, ids, string(program), lifecycle.Ask{ID: f.ID, AllowDuplicate: allowDuplicate}, noteIn(answers))
}

func (f fixing) begin(ctx context.Context, calls []model.BulkCall) (map[uuid.UUID]error, error) {
	parents, err := f.Histories(ctx, idsOf(calls))
	if err != nil {
		return nil, err
	}
	children, err := childrenOf(ctx, f.Histories, parents)
	if err != nil {
		return nil, err
	}
	answers, ids := allRefused(idsOf(calls), lifecycle.ErrNotFound), []uuid.UUID{}
	for _, c := range calls {
		switch parent, child := parents[c.Key()], children[c.Key()]; {
		case child != nil && child.Asked(f.ID):
			answers[c.ID] = nil
		case parent != nil && parent.DecidedSince(f.ShownAt):
			answers[c.ID] = lifecycle.ErrDecided
		case f.Program == model.Erased:
			answers[c.ID] = errProgramErased
		default:
			ids = append(ids, c.ID)
		}
	}
	if len(ids) == 0 {
		return answers, nil
	}
	program, err := f.Keyring.Current().OpenJob(f.ID, []byte(f.Program))
	if err != nil {
		return nil, err
	}
	switch err := (edit.Service{Engine: f.Engine}).ApplyEach(ctx, ids, string(program), f.asks(calls), noteIn(answers)); {
	case errors.As(err, new(edit.ProgramError)): // it has passed a limit, and would again
		for _, id := range ids {
			if errors.Is(answers[id], lifecycle.ErrNotFound) {
				answers[id] = err
			}
		}
	case err != nil:
		return nil, err
	}
	return answers, nil
}

// takeBack leaves each unsent copy in its parent's place.
func (f fixing) takeBack(ctx context.Context, matched, queued []model.BulkCall) ([]model.BulkCall, error) {
	parents, err := f.Histories(ctx, append(idsOf(matched), idsOf(queued)...))
	if err != nil {
		return nil, err
	}
	children, err := childrenOf(ctx, f.Histories, parents)
	if err != nil {
		return nil, err
	}
	for _, c := range matched {
		if child := children[c.Key()]; child != nil && child.Asked(f.ID) {
			c.Result = model.BulkQueued
			queued = append(queued, c)
		}
	}
	var ids []uuid.UUID
	for _, child := range children {
		ids = append(ids, child.Origin.ID)
	}
	return queued, f.Withdraw(ctx, ids, f.ID)
}

type histories = map[model.Key]*lifecycle.History

// childrenOf returns what read says of each parent's child, by the parent's key. A nil parent stays nil.
func childrenOf(ctx context.Context, read func(context.Context, []uuid.UUID) (histories, error), parents histories) (histories, error) {
	var ids []uuid.UUID
	for _, parent := range parents {
		if parent != nil && parent.Child() != uuid.Nil {
			ids = append(ids, parent.Child())
		}
	}
	found, err := read(ctx, ids)
	children := histories{}
	for key, parent := range parents {
		if parent == nil {
			children[key] = nil
		} else if child, ok := found[model.Key{ID: parent.Child(), Workload: key.Workload}]; ok {
			children[key] = child
		}
	}
	return children, err
}

// asParents names each of a fix's copies by the call that it has replaced.
func asParents(ctx context.Context, engine *retry.Engine, copies []model.BulkCall) (parents []model.BulkCall, _ error) {
	stored, err := engine.Archive.Calls(ctx, idsOf(copies), false)
	parentOf := map[uuid.UUID]*uuid.UUID{}
	for _, c := range stored {
		parentOf[c.ID] = c.ParentID
	}
	for _, c := range copies {
		if parent := parentOf[c.ID]; parent != nil {
			c.ID = *parent
			parents = append(parents, c)
		}
	}
	return parents, err
}

func allRefused(ids []uuid.UUID, why error) map[uuid.UUID]error {
	answers := make(map[uuid.UUID]error, len(ids))
	for _, id := range ids {
		answers[id] = why
	}
	return answers
}

// noteIn does not let the refusal of another workload's call with the same id hide an acceptance.
func noteIn(answers map[uuid.UUID]error) func(edit.Draft) {
	return func(d edit.Draft) {
		if answers[d.Parent.ID] != nil {
			answers[d.Parent.ID] = d.Refusal
		}
	}
}

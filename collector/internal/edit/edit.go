// Package edit replaces undelivered calls with copies whose bodies a jq program has fixed.
//
// The copy is a call of its own, with a fresh idempotency key. Only its body differs: the
// program is given nothing else. See package document for secrets, and sandbox for limits.
package edit

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/edit/sandbox"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
)

// A batch of calls is in memory together, and takes one run of the sandbox.
const (
	batchCalls = 200
	batchBytes = 2 << 20
)

// ErrNotEditable is what every BodyError and ProgramError is.
var ErrNotEditable = errors.New("the call cannot be edited")

// BodyError says why a call's body cannot be edited.
type BodyError struct{ error }

func (BodyError) Is(target error) bool { return target == ErrNotEditable }

// ProgramError says what is wrong with the program, or with what it made of one body. It may quote that body.
type ProgramError struct{ error }

func (ProgramError) Is(target error) bool { return target == ErrNotEditable }

// Service makes edits.
type Service struct{ *retry.Engine }

// Draft is what a program makes of one call.
type Draft struct {
	Parent model.Key
	// Refusal is a BodyError, a ProgramError or one of lifecycle's. With one that the Ask could have overruled, the rest is still set.
	Refusal error
	Body    []byte // without secrets
	Changes []model.FieldChange
	Child   uuid.UUID // once it is made; or with ErrEdited, the copy that there already is

	call *lifecycle.Call
	row  model.Row
}

// Preview passes a draft for each of the calls that exist to visit, and changes nothing. An error that is about the program is a ProgramError.
func (s Service) Preview(ctx context.Context, ids []uuid.UUID, program string, ask lifecycle.Ask, visit func(Draft)) error {
	return s.eachBatch(ctx, ids, program, ask.OfAll, func(drafts []*Draft) error {
		for _, d := range drafts {
			visit(*d)
		}
		return nil
	})
}

// Apply is Preview, but replaces each call that is not refused, and asks for its copy to be sent.
func (s Service) Apply(ctx context.Context, ids []uuid.UUID, program string, ask lifecycle.Ask, visit func(Draft)) error {
	return s.ApplyEach(ctx, ids, program, ask.OfAll, visit)
}

// ApplyEach is Apply with an Ask for each call. It takes the calls oldest first.
func (s Service) ApplyEach(ctx context.Context, ids []uuid.UUID, program string, askOf lifecycle.Asks, visit func(Draft)) error {
	return s.eachBatch(ctx, ids, program, askOf, func(drafts []*Draft) error {
		if err := s.commit(ctx, drafts, askOf); err != nil {
			return err
		}
		for _, d := range drafts {
			visit(*d)
		}
		return nil
	})
}

// Check returns a ProgramError if the program does not compile.
func Check(ctx context.Context, program string) error {
	_, err := run(ctx, program, nil)
	return err
}

func (s Service) eachBatch(ctx context.Context, ids []uuid.UUID, program string, askOf lifecycle.Asks, use func([]*Draft) error) error {
	calls, err := s.Calls(ctx, ids)
	for len(calls) > 0 && err == nil {
		n := 0
		for bytes := uint64(0); n < min(len(calls), batchCalls) && bytes < batchBytes; n++ {
			bytes += calls[n].Original.Size
		}
		batch := make([]uuid.UUID, n)
		for i := range batch {
			batch[i] = calls[i].ID
		}
		var drafts []*Draft
		if drafts, err = s.draft(ctx, batch, program, askOf); err == nil {
			err = use(drafts)
		}
		calls = calls[n:]
	}
	return err
}

// draft reads the calls afresh, since an earlier batch may have replaced their twins.
func (s Service) draft(ctx context.Context, ids []uuid.UUID, program string, askOf lifecycle.Asks) ([]*Draft, error) {
	calls, err := s.Calls(ctx, ids)
	if err != nil {
		return nil, err
	}
	places, err := s.Place(ctx, s.Policy.Current(), calls)
	if err != nil {
		return nil, err
	}
	if err := s.Relate(ctx, calls); err != nil {
		return nil, err
	}
	rows, err := s.Archive.Requests(ctx, ids)
	if err != nil {
		return nil, err
	}
	var drafts []*Draft
	var sources []*source
	var inputs []json.RawMessage
	for _, c := range calls {
		d := &Draft{Parent: c.Key, Refusal: c.AdmitEdit(askOf(c.ID), places[c], s.Now()), Child: c.Child(), call: c}
		if drafts = append(drafts, d); d.Refusal != nil && !CanOverrule(d.Refusal) {
			continue
		}
		from, err := s.open(d, rows[c.Key], c.Settings(places[c]))
		if err != nil {
			d.Refusal = BodyError{err}
			continue
		}
		sources, inputs = append(sources, from), append(inputs, from.document.Input)
	}
	results, err := run(ctx, program, inputs)
	if err != nil {
		return nil, err
	}
	for i, from := range sources {
		if err := s.makeCopy(from, results[i], call.NewID()); err != nil {
			from.draft.Refusal = ProgramError{err}
		}
	}
	refuseTwins(drafts)
	return drafts, nil
}

// CanOverrule reports whether a refusal is one that allow_duplicate or allow_overwrite lifts.
func CanOverrule(refusal error) bool {
	return slices.Contains([]error{lifecycle.ErrUnsafe, lifecycle.ErrDuplicate, lifecycle.ErrSuperseded}, refusal)
}

// refuseTwins leaves one call of each operation.
func refuseTwins(drafts []*Draft) {
	taken := map[*lifecycle.Call]bool{}
	for _, d := range drafts {
		if d.Refusal == nil && slices.ContainsFunc(d.call.Twins, func(twin *lifecycle.Call) bool { return taken[twin] }) {
			d.Refusal = lifecycle.ErrDuplicate
		}
		taken[d.call] = d.Refusal == nil
	}
}

func run(ctx context.Context, program string, inputs []json.RawMessage) ([]sandbox.Result, error) {
	results, err := sandbox.Apply(ctx, program, inputs)
	if fault, ok := errors.AsType[sandbox.Fault](err); ok {
		return nil, ProgramError{fault}
	}
	return results, err
}

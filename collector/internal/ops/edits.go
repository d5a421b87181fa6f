package ops

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/edit"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
)

// editTries lets one of two edits that stood down for each other go through.
const editTries = 4

// RetryOrFix is Retry, or with a program replaces the call by a fixed copy, which it returns. A dry run returns the call itself.
func (s *Service) RetryOrFix(ctx context.Context, id uuid.UUID, r wire.Retry) (wire.Acted, error) {
	switch {
	case r.JQ == nil && r.DryRun:
		return wire.Acted{}, wire.Invalid("dry_run", "goes only with jq")
	case r.JQ == nil:
		return s.Retry(ctx, id, r.Action)
	case strings.TrimSpace(*r.JQ) == "":
		return wire.Acted{}, errNoProgram
	case r.DryRun:
		return readOwn(ctx, s, model.Operator, func(ctx context.Context, scope *model.Scope) (wire.Acted, error) {
			return s.previewFix(ctx, scope, id, *r.JQ)
		})
	}
	return s.fix(ctx, id, r)
}

func (s *Service) editor() edit.Service { return edit.Service{Engine: s.o.Retry} }

var errNoProgram = wire.Invalid("jq", "is empty")

func (s *Service) previewFix(ctx context.Context, scope *model.Scope, id uuid.UUID, program string) (acted wire.Acted, err error) {
	if acted.Call, err = s.findCall(ctx, scope, id, false); err != nil {
		return acted, err
	}
	if err := s.auditView(ctx, model.AuditEntry{Target: id.String(), API: acted.API, Owners: ownersOf(acted.Call)}); err != nil {
		return acted, err
	}
	for ask := (lifecycle.Ask{Single: true}); ; ask.Overwrite = true {
		d, err := draftOf(ctx, s.editor().Preview, acted.Call, program, ask)
		if err != nil || d.Refusal != nil && !edit.CanOverrule(d.Refusal) {
			return acted, explainEdit(errors.Join(err, d.Refusal), d)
		}
		if !errors.Is(d.Refusal, lifecycle.ErrSuperseded) {
			acted.Fix = showFix(d)
			acted.Fix.Superseded = ask.Overwrite
			return acted, nil
		}
	}
}

// fix keeps the program, and what it says of the body, out of the audit log, which viewers can read.
func (s *Service) fix(ctx context.Context, id uuid.UUID, r wire.Retry) (wire.Acted, error) {
	entry := model.AuditEntry{Action: model.ActionRetry, Note: r.Note, Params: "edited=true"}
	if r.AllowDuplicate {
		entry.Params += "&allow_duplicate=true"
	}
	if r.AllowOverwrite {
		entry.Params += "&allow_overwrite=true"
	}
	var d edit.Draft
	var fault error
	acted, err := s.actOnCall(ctx, id, entry, func(ctx context.Context, e *model.AuditEntry) error {
		parent, err := s.findCall(ctx, s.reach(ctx, model.Operator), id, false)
		ask := lifecycle.Ask{ID: e.ID, AllowDuplicate: r.AllowDuplicate, Overwrite: r.AllowOverwrite, Single: true}
		for try := 1; err == nil; try++ {
			d, err = draftOf(ctx, s.editor().Apply, parent, *r.JQ, ask)
			if !errors.Is(d.Refusal, lifecycle.ErrUnderWay) || try == editTries || !loop.Sleep(ctx, rand.N(300*time.Millisecond)) {
				break
			}
		}
		if err = errors.Join(err, d.Refusal); errors.As(err, new(edit.ProgramError)) {
			fault = explainEdit(err, d)
			return wire.Invalid("jq", "the program failed")
		}
		e.Result = model.ResultPending
		return explainEdit(err, d)
	})
	if err != nil {
		return acted, cmp.Or(fault, err)
	}
	// It has happened, so a failure to read it back must not say otherwise.
	acted.ID, acted.ParentID, acted.Fix = d.Child, &id, showFix(d)
	if child, err := s.findCall(ctx, s.reach(ctx, model.Operator), d.Child, false); err == nil {
		acted.Call = child
	}
	return acted, nil
}

type drafter func(context.Context, []uuid.UUID, string, lifecycle.Ask, func(edit.Draft)) error

func draftOf(ctx context.Context, draft drafter, c wire.Call, program string, ask lifecycle.Ask) (edit.Draft, error) {
	found := edit.Draft{Refusal: lifecycle.ErrNotFound}
	err := draft(ctx, []uuid.UUID{c.ID}, program, ask, func(d edit.Draft) {
		if d.Parent.Workload == c.Workload {
			found = d
		}
	})
	if err != nil {
		return edit.Draft{}, err
	}
	return found, nil
}

func explainEdit(err error, d edit.Draft) error {
	if fault, ok := errors.AsType[edit.ProgramError](err); ok {
		return wire.Invalid("jq", "%v", fault)
	}
	if why, ok := errors.AsType[edit.BodyError](err); ok {
		return wire.NewProblem(http.StatusConflict, wire.CodeNotEditable, "The call cannot be edited: %v.", why)
	}
	if errors.Is(err, lifecycle.ErrEdited) && d.Child != uuid.Nil {
		return wire.NewProblem(http.StatusConflict, wire.CodeEdited, "The call has already been replaced by an edited copy, %s.", d.Child)
	}
	return explainRefusal(err)
}

func showFix(d edit.Draft) *wire.Fix {
	fix := &wire.Fix{
		CallID: d.Parent.ID, Changes: []wire.Change{}, Body: string(d.Body),
		Unsafe: errors.Is(d.Refusal, lifecycle.ErrUnsafe) || errors.Is(d.Refusal, lifecycle.ErrDuplicate),
	}
	for _, change := range d.Changes {
		fix.Changes = append(fix.Changes, wire.Change(change))
	}
	return fix
}

// linkChild names the copy that has replaced a call.
func (s *Service) linkChild(ctx context.Context, d *wire.CallDetail) error {
	histories, err := s.o.Retry.Histories(ctx, []uuid.UUID{d.ID})
	if h := histories[model.Key{ID: d.ID, Workload: d.Workload}]; h != nil && h.Child() != uuid.Nil {
		d.ChildID = new(h.Child())
	}
	return err
}

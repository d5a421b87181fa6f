package ops

import (
	"context"
	"errors"
	"strings"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/edit"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
)

// A preview shows a few fixes and a few problems, from among its newest calls.
const (
	fixesSampled = 200
	fixesShown   = 5
)

// attachProgram makes a bulk retry one of fixed copies, if the request has a program.
func (s *Service) attachProgram(ctx context.Context, b *model.Bulk, r wire.BulkRequest) error {
	switch {
	case r.JQ == nil || authorizeOwn(ctx, model.Operator) != nil: // what follows refuses, and audits that
		return nil
	case r.Kind == model.KindCancel:
		return wire.Invalid("jq", "a cancel sends nothing")
	case strings.TrimSpace(*r.JQ) == "":
		return errNoProgram
	}
	sealed, err := readOwn(ctx, s, model.Operator, func(ctx context.Context, _ *model.Scope) ([]byte, error) {
		if err := edit.Check(ctx, *r.JQ); err != nil {
			return nil, explainEdit(err, edit.Draft{})
		}
		return s.o.Retry.Keyring.Current().SealJob(b.ID, []byte(*r.JQ))
	})
	b.Edited, b.Program = true, string(sealed)
	return err
}

// sameProgram reports whether a request names the bulk action's program, or like it has none.
func (s *Service) sameProgram(b model.Bulk, program *string) bool {
	if program == nil || !b.Edited {
		return program == nil && !b.Edited
	}
	kept, err := s.o.Retry.Keyring.Current().OpenJob(b.ID, []byte(b.Program))
	return err == nil && string(kept) == *program
}

// previewFixes is preview, with samples of what the program does.
func (s *Service) previewFixes(ctx context.Context, scope *model.Scope, b model.Bulk, r wire.BulkRequest) (wire.Bulk, error) {
	shown, err := s.preview(ctx, scope, b, r.CallFilter)
	if err != nil || !b.Edited {
		return shown, explainEdit(err, edit.Draft{})
	}
	ids, err := s.o.Archive.FindCalls(ctx, searchOf(wire.CallFilter{Bulk: b.ID.String()}, scope, true), uuid.Nil, fixesSampled)
	if err != nil {
		return wire.Bulk{}, err
	}
	calls, err := s.callsByKey(ctx, ids, false)
	if err != nil {
		return wire.Bulk{}, err
	}
	var fixes, problems []wire.Fix
	var viewed []string
	err = s.editor().Preview(ctx, ids, *r.JQ, lifecycle.Ask{ID: b.ID, AllowDuplicate: true}, func(d edit.Draft) {
		fix := showFix(d)
		switch parent := calls[d.Parent]; {
		case !scope.HasCall(parent.Owner, parent.API): // another workload's call with the same id
			return
		case d.Refusal == nil && len(fixes) < fixesShown:
			fixes = append(fixes, *fix)
		case errors.Is(d.Refusal, edit.ErrNotEditable) && len(problems) < fixesShown:
			fix.Problem = explainEdit(d.Refusal, d).Error()
			problems = append(problems, *fix)
		default:
			return
		}
		viewed = append(viewed, d.Parent.ID.String())
	})
	if err == nil && len(viewed) > 0 {
		err = s.auditView(ctx, model.AuditEntry{Target: "calls", API: r.API, Params: b.Filter, Detail: strings.Join(viewed, " ")})
	}
	if err != nil {
		return wire.Bulk{}, explainEdit(err, edit.Draft{})
	}
	shown.Fixes = append(fixes, problems...)
	return shown, nil
}

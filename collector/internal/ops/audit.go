package ops

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// One entry covers a person's looks at the same payloads for viewCover, so
// that a page which refreshes itself does not bury the log.
const (
	// Limit: one person's looks at a payload that a single audit entry covers.
	viewCover       = 5 * time.Minute
	rememberedViews = 10_000
)

type payloadView struct{ actor, target, params string }

var errNotAudited = wire.NewProblem(http.StatusServiceUnavailable, wire.CodeUnavailable,
	"ClickHouse is not taking the audit entry, so nothing was done.")

// Audit lists acts, newest first.
func (s *Service) Audit(ctx context.Context, f model.AuditFilter, page wire.Page) (wire.List[wire.AuditEntry], error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, scope *model.Scope) (list wire.List[wire.AuditEntry], _ error) {
		f, err := s.resolveAudit(ctx, f)
		if err != nil {
			return list, err
		}
		f.Scope = scope
		if f.Action != "" && !slices.Contains(model.AuditActions, f.Action) {
			return list, wire.Invalid("action", "%.40q is not one of %v", f.Action, model.AuditActions)
		}
		for name, value := range map[string]string{"actor": f.Actor, "target": f.Target, "api": f.API} {
			if len(value) > wire.MaxText {
				return list, wire.Invalid(name, "longer than %d bytes", wire.MaxText)
			}
		}
		return paginate(page, func(e wire.AuditEntry) uuid.UUID { return e.ID }, func(after uuid.UUID, limit int) ([]wire.AuditEntry, error) {
			entries, err := s.o.Admin.FindAudit(ctx, f, after, limit)
			return showEntries(ctx, entries), err
		})
	})
}

func newEntry(ctx context.Context, e model.AuditEntry) model.AuditEntry {
	if e.ID == uuid.Nil {
		e.ID = call.NewID()
	}
	e.Time, e.Actor = time.Now().UTC(), auth.From(ctx).Name
	return e
}

// act changes something for someone with the needed role over the whole installation.
func (s *Service) act(ctx context.Context, needed model.Role, e model.AuditEntry, do func(context.Context, *model.AuditEntry) error) error {
	return s.audited(ctx, authorize(ctx, needed), e, do)
}

// audited is the one way in which anything is changed, unless err has refused it. do may set the
// entry's result, API, owners and detail; the result is otherwise taken from its error.
func (s *Service) audited(ctx context.Context, err error, e model.AuditEntry, do func(context.Context, *model.AuditEntry) error) error {
	if auth.From(ctx).Name == "" {
		return auth.ErrUnknown
	}
	if len(e.Note) > wire.MaxText {
		return wire.Invalid("note", "longer than %d bytes", wire.MaxText)
	}
	if len(e.Target) > wire.MaxText {
		return wire.Invalid("name", "longer than %d bytes", wire.MaxText)
	}
	// Someone who hangs up must not leave an act half done.
	ctx = context.WithoutCancel(ctx)
	e = newEntry(ctx, e)
	if err == nil {
		e.Result = model.ResultStarted
		if s.o.Audit.Put(ctx, s.owned(ctx, e)) != nil {
			return errNotAudited
		}
		e.Result = model.ResultOK
		acting, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err = do(acting, &e)
		s.logFault(err)
	}
	switch {
	case err == nil:
	case Problem(err).Status < http.StatusInternalServerError:
		e.Result, e.Detail = model.ResultRefused, Problem(err).Detail
	default: // a retry may have been stored all the same, and then its own result replaces this
		e.Result, e.Detail = model.ResultError, Problem(err).Detail
	}
	_ = s.o.Audit.Put(ctx, s.owned(ctx, e)) // failing that, the entry stays "started"
	return err
}

// auditView records that payloads are about to be shown.
func (s *Service) auditView(ctx context.Context, e model.AuditEntry) error {
	e = newEntry(ctx, e)
	e.Action, e.Result = model.ActionPayloadView, model.ResultOK
	view := payloadView{e.Actor, e.Target, e.Params + e.Detail}
	if last, seen := s.views.Get(view); seen && time.Since(last) < viewCover {
		return nil
	}
	if s.o.Audit.Put(ctx, s.owned(ctx, e)) != nil {
		return errNotAudited
	}
	s.views.Add(view, time.Now())
	return nil
}

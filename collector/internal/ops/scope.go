package ops

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// This file is all that gives force to a role over some owners. authorize, read and act go by the role
// over the whole installation, so an operation is closed to an owner's people until it uses one of:
//
//   - readOwn or actOwn, which hand it the scope that it must keep to;
//   - readShared or readFigures, for what every viewer may see: settings, states and counts.

// reach is where the caller has the needed role. It is nil for everywhere, and may be empty.
func (s *Service) reach(ctx context.Context, needed model.Role) *model.Scope {
	id := auth.From(ctx)
	if id.Role.Allows(needed) {
		return nil
	}
	return model.ScopeOf(s.o.Policy.Current(), id.Teams.Owners(needed))
}

// authorizeOwn passes whoever has the needed role anywhere.
func authorizeOwn(ctx context.Context, needed model.Role) error {
	if id := auth.From(ctx); id.Name != "" && id.Highest().Allows(needed) {
		return nil
	}
	return authorize(ctx, needed)
}

// readOwn is read for a query that keeps to the scope.
func readOwn[T any](ctx context.Context, s *Service, needed model.Role, query func(context.Context, *model.Scope) (T, error)) (T, error) {
	if err := authorizeOwn(ctx, needed); err != nil {
		return *new(T), err
	}
	return run(ctx, s, func(ctx context.Context) (T, error) { return query(ctx, s.reach(ctx, needed)) })
}

// readShared is read for a query that shows nothing of any one call, account or person.
func readShared[T any](ctx context.Context, s *Service, query func(context.Context) (T, error)) (T, error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, _ *model.Scope) (T, error) { return query(ctx) })
}

// readFigures is readShared over a period.
func readFigures[T any](ctx context.Context, s *Service, since, until time.Time, length time.Duration, query func(context.Context, period) (T, error)) (T, error) {
	return readShared(ctx, s, during(since, until, length, query))
}

// actOwn is act for a change that keeps to the scope.
func (s *Service) actOwn(ctx context.Context, needed model.Role, e model.AuditEntry, do func(context.Context, *model.AuditEntry, *model.Scope) error) error {
	return s.audited(ctx, authorizeOwn(ctx, needed), e, func(ctx context.Context, e *model.AuditEntry) error {
		return do(ctx, e, s.reach(ctx, needed))
	})
}

// owned says whose an audit entry is, if the act has not: the owner of its API, or else the actor's owners.
func (s *Service) owned(ctx context.Context, e model.AuditEntry) model.AuditEntry {
	switch api, id := s.o.Policy.Current().API(e.API), auth.From(ctx); {
	case e.Owners != nil:
	case api != nil && api.Owner != "":
		e.Owners = []string{api.Owner}
	case !id.Role.Allows(model.Operator):
		if e.Owners = id.Teams.Owners(model.Operator); len(e.Owners) == 0 {
			e.Owners = id.Teams.Owners(model.Viewer)
		}
	}
	return e
}

// confine refuses a filter that asks for another owner's calls, since an empty list would pass for good news.
// It narrows the scope to the one owner that the filter names, whose people can then follow what comes of it.
func (s *Service) confine(scope *model.Scope, f wire.CallFilter) (*model.Scope, error) {
	if scope == nil {
		return scope, nil
	}
	current, owner := s.o.Policy.Current(), f.Owner
	if slices.Contains(scope.Foreign, f.API) || owner != "" && !slices.Contains(scope.Owners, owner) {
		return scope, outside(scope)
	}
	if api := current.API(f.API); api != nil && owner == "" && slices.Contains(scope.Owners, api.Owner) {
		owner = api.Owner
	}
	if owner == "" {
		return scope, nil
	}
	return model.ScopeOf(current, []string{owner}), nil
}

// readable leaves out the calls whose payloads the caller may not read.
func (s *Service) readable(ctx context.Context, ids []uuid.UUID) ([]uuid.UUID, error) {
	scope := s.reach(ctx, model.Operator)
	if scope == nil {
		return ids, nil
	}
	calls, err := s.o.Archive.Calls(ctx, ids, false)
	own := map[uuid.UUID]bool{}
	for _, c := range calls {
		sofar, seen := own[c.ID]
		own[c.ID] = (sofar || !seen) && scope.HasCall(c.Owner, c.API)
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id uuid.UUID) bool { return !own[id] }), err
}

// checkAPI refuses an API that is not now in the scope.
func checkAPI(scope *model.Scope, name string) error {
	if scope.HasAPI(name) {
		return nil
	}
	return outside(scope)
}

func outside(scope *model.Scope) error {
	return wire.NewProblem(http.StatusForbidden, wire.CodeForbidden, "This credential may do that only for the APIs of %s.", strings.Join(scope.Owners, ", "))
}

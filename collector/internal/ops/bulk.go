package ops

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/bulk"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// doubleClick is how long the same request, still running, is taken for a repeat of the first.
const doubleClick = 5 * time.Second

// StartBulk acts on the calls of a preview, or else on every call that the filter matches now. With DryRun it makes a preview.
func (s *Service) StartBulk(ctx context.Context, r wire.BulkRequest) (wire.Bulk, error) {
	err := checkBulk(r)
	if err == nil {
		r.CallFilter, err = s.resolve(ctx, r.CallFilter, "states")
	}
	if err != nil {
		return wire.Bulk{}, err
	}
	scope := s.reach(ctx, model.Operator)
	if authorizeOwn(ctx, model.Operator) == nil { // else what follows refuses, and audits that
		if scope, err = s.confine(scope, r.CallFilter); err != nil {
			return wire.Bulk{}, err
		}
	}
	r.Kind = cmp.Or(r.Kind, model.KindRetry)
	r.Since, r.Until = r.Since.UTC(), r.Until.UTC() // JSON reads offsets that it cannot write
	if len(r.States) == 0 && r.Preview == nil {
		r.States = wire.UndeliveredStates
	}
	now := time.Now().UTC().Truncate(time.Millisecond)
	b := model.Bulk{
		ID: call.NewID(), Kind: r.Kind, CreatedAt: now, UpdatedAt: now, ShownAt: now, Actor: auth.From(ctx).Name,
		Owners: scope.Names(), Note: r.Note, Filter: r.Values().Encode(), AllowDuplicate: r.AllowDuplicate != nil && *r.AllowDuplicate,
	}
	if err := s.attachProgram(ctx, &b, r); err != nil {
		return wire.Bulk{}, err
	}
	if r.DryRun {
		return readOwn(ctx, s, model.Operator, func(ctx context.Context, _ *model.Scope) (wire.Bulk, error) { return s.previewFixes(ctx, scope, b, r) })
	}
	s.creating.Lock()
	defer s.creating.Unlock()
	// A refusal is audited under an id of its own, and leaves the preview's for whoever may start it.
	if r.Preview != nil && authorizeOwn(ctx, model.Operator) == nil {
		return s.startPreviewed(ctx, b, r)
	}
	if first, repeated := s.repeatOf(ctx, b, r.JQ); repeated {
		return s.Bulk(ctx, first)
	}
	return s.start(ctx, b, func(ctx context.Context, b model.Bulk) error {
		return s.o.Bulk.Start(ctx, b, searchOf(r.CallFilter, scope, true))
	})
}

func checkBulk(r wire.BulkRequest) error {
	switch {
	case r.DryRun && r.Preview != nil:
		return wire.Invalid("preview", "starts what a dry run showed, so it cannot go with dry_run")
	case r.Kind == model.KindCancel && r.AllowDuplicate != nil && *r.AllowDuplicate:
		return wire.Invalid("allow_duplicate", "a cancel sends nothing")
	case len(r.Note) > wire.MaxText:
		return wire.Invalid("note", "longer than %d bytes", wire.MaxText)
	}
	for name, values := range r.Values() {
		if strings.TrimSpace(values[0]) == "" {
			return wire.Invalid(name, "is blank, which would select every call")
		}
	}
	return nil
}

func (s *Service) start(ctx context.Context, b model.Bulk, begin func(context.Context, model.Bulk) error) (started wire.Bulk, _ error) {
	filter := filterOf(b)
	params := filter.Values()
	if b.AllowDuplicate {
		params.Set("allow_duplicate", "true")
	}
	if b.Edited {
		params.Set("edited", "true")
	}
	entry := model.AuditEntry{ID: b.ID, Action: model.ActionOf[b.Kind], Target: b.ID.String(), API: filter.API, Note: b.Note, Params: params.Encode()}
	entry.Owners = b.Owners
	err := s.actOwn(ctx, model.Operator, entry, func(ctx context.Context, e *model.AuditEntry, scope *model.Scope) error {
		if !scope.Covers(b.Owners) {
			return outside(scope)
		}
		e.Result = model.ResultPending
		if err := begin(ctx, b); err != nil {
			return err
		}
		// It has happened, so a failure to read it back must not say otherwise.
		var err error
		if started, err = s.Bulk(ctx, b.ID); err != nil {
			started = showBulk(ctx, b, model.BulkCounts{})
		}
		return nil
	})
	return started, err
}

// repeatOf finds the running bulk action that the same person has only just asked for.
func (s *Service) repeatOf(ctx context.Context, b model.Bulk, program *string) (uuid.UUID, bool) {
	// The act that follows reports any error.
	active, _ := readOwn(ctx, s, model.Operator, func(ctx context.Context, _ *model.Scope) ([]model.Bulk, error) { return s.o.Admin.ActiveBulks(ctx) })
	i := slices.IndexFunc(active, func(first model.Bulk) bool {
		return first.Phase == model.BulkRunning && time.Since(first.CreatedAt) < doubleClick && first.Actor == b.Actor &&
			first.Kind == b.Kind && first.AllowDuplicate == b.AllowDuplicate && first.Filter == b.Filter && s.sameProgram(first, program)
	})
	if i < 0 {
		return uuid.Nil, false
	}
	return active[i].ID, true
}

// StopBulk ends a bulk action, and takes back the calls that it queued. Those
// already on their way to the API go on.
func (s *Service) StopBulk(ctx context.Context, id uuid.UUID, note string) (stopped wire.Bulk, _ error) {
	entry := model.AuditEntry{Action: model.ActionBulkStop, Target: id.String(), Note: note}
	err := s.actOwn(ctx, model.Operator, entry, func(ctx context.Context, e *model.AuditEntry, scope *model.Scope) error {
		b, err := s.findBulk(ctx, scope, id)
		if err != nil {
			return err
		}
		e.API, e.Owners = filterOf(b).API, append([]string{}, b.Owners...)
		if b, err = s.o.Bulk.Stop(ctx, b, *e); errors.Is(err, bulk.ErrFinished) {
			return wire.NewProblem(http.StatusConflict, wire.CodeConflict, "The bulk %s has already finished.", b.Kind)
		} else if err != nil {
			return err
		}
		stopped, err = s.progress(ctx, b)
		return err
	})
	return stopped, err
}

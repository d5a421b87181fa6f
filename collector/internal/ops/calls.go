package ops

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
)

// maxWithBodies bounds the memory of a page that carries bodies.
const maxWithBodies = 100

// Calls searches calls, newest first, and leaves out their bodies.
func (s *Service) Calls(ctx context.Context, f wire.CallFilter, page wire.Page) (wire.List[wire.Call], error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, scope *model.Scope) (wire.List[wire.Call], error) {
		return s.search(ctx, scope, f, page, false)
	})
}

// CallsWithBodies is Calls with bodies, in pages of at most 100. Its audit entry names the calls shown.
func (s *Service) CallsWithBodies(ctx context.Context, f wire.CallFilter, page wire.Page) (wire.List[wire.Call], error) {
	return readOwn(ctx, s, model.Operator, func(ctx context.Context, scope *model.Scope) (wire.List[wire.Call], error) {
		if page.Limit <= wire.MaxLimit {
			page.Limit = min(page.Limit, maxWithBodies)
		}
		list, err := s.search(ctx, scope, f, page, true)
		if err != nil || len(list.Items) == 0 {
			return list, err
		}
		ids := make([]string, len(list.Items))
		for i, c := range list.Items {
			ids[i] = c.ID.String()
		}
		entry := model.AuditEntry{Target: "calls", API: f.API, Params: f.Values().Encode(), Detail: strings.Join(ids, " ")}
		if err := s.auditView(ctx, entry); err != nil {
			return wire.List[wire.Call]{}, err
		}
		return list, nil
	})
}

func (s *Service) search(ctx context.Context, scope *model.Scope, f wire.CallFilter, page wire.Page, withBodies bool) (wire.List[wire.Call], error) {
	list := wire.List[wire.Call]{Items: []wire.Call{}}
	f, err := s.resolve(ctx, f, "state")
	if err == nil {
		scope, err = s.confine(scope, f)
	}
	if err != nil {
		return list, err
	}
	// A viewer who could search bodies could read them, one guess at a time.
	search := searchOf(f, scope, authorizeOwn(ctx, model.Operator) == nil)
	search.BodyScope = s.reach(ctx, model.Operator)
	ids, err := paginate(page, func(id uuid.UUID) uuid.UUID { return id }, func(after uuid.UUID, limit int) ([]uuid.UUID, error) {
		return s.o.Archive.FindCalls(ctx, search, after, limit)
	})
	if err != nil {
		return list, err
	}
	calls, err := s.o.Archive.Calls(ctx, ids.Items, withBodies)
	list.Next = ids.Next
	for _, c := range calls {
		// A call may have moved on between the two reads.
		if f.AdmitsState(c.State) && scope.HasCall(c.Owner, c.API) {
			list.Items = append(list.Items, showCall(c, withBodies))
		}
	}
	if err == nil {
		err = s.markMatches(ctx, f, search, list.Items)
	}
	if err != nil {
		return wire.List[wire.Call]{}, err
	}
	return list, nil
}

// Call returns a call with its history. An operator also gets its headers and bodies, which is audited.
func (s *Service) Call(ctx context.Context, id uuid.UUID) (wire.CallDetail, error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, scope *model.Scope) (wire.CallDetail, error) {
		detail, payloads, err := s.detail(ctx, scope, id)
		if err == nil && payloads {
			err = s.auditView(ctx, model.AuditEntry{Target: id.String(), API: detail.API, Owners: ownersOf(detail.Call)})
		}
		if err != nil {
			return wire.CallDetail{}, err
		}
		return detail, nil
	})
}

func (s *Service) detail(ctx context.Context, scope *model.Scope, id uuid.UUID) (_ wire.CallDetail, payloads bool, _ error) {
	c, err := s.findCall(ctx, scope, id, authorizeOwn(ctx, model.Operator) == nil)
	if err != nil {
		return wire.CallDetail{}, false, err
	}
	if payloads = s.reach(ctx, model.Operator).HasCall(c.Owner, c.API); !payloads {
		c.Bodies = wire.Bodies{}
	}
	d, err := s.withHistory(ctx, wire.CallDetail{Call: c}, payloads)
	return d, payloads, err
}

func (s *Service) withHistory(ctx context.Context, d wire.CallDetail, payloads bool) (wire.CallDetail, error) {
	id := d.ID
	d.Explanation, d.CanCancel = wire.Explain(d.State, d.Reason), d.State != call.Success && d.State != call.Cancelled
	attempts, err := s.o.Archive.Attempts(ctx, model.Key{ID: id, Workload: d.Workload}, payloads)
	if err != nil {
		return d, err
	}
	for _, attempt := range attempts {
		d.Attempts = append(d.Attempts, showAttempt(attempt, payloads))
	}
	if d.State != call.Success {
		if err := s.previewRetry(ctx, &d); err != nil {
			return d, err
		}
	}
	if err := s.explainAnswer(ctx, &d); err != nil {
		return d, err
	}
	if err := s.showWait(ctx, &d); err != nil {
		return d, err
	}
	if d.Reason == call.ReasonEdited {
		if err := s.linkChild(ctx, &d); err != nil {
			return d, err
		}
	}
	if d.Twins, err = s.twins(ctx, model.Key{ID: id, Workload: d.Workload}); err != nil {
		return d, err
	}
	entries, err := s.o.Admin.FindAudit(ctx, model.AuditFilter{Target: id.String()}, uuid.Nil, wire.MaxLimit)
	d.Audit = []wire.AuditEntry{}
	for _, e := range entries {
		if e.Action != model.ActionPayloadView {
			d.Audit = append(d.Audit, showEntry(ctx, e))
		}
	}
	return d, err
}

// twinsShown keeps an application's retry storm from filling the page.
const twinsShown = 50

func (s *Service) twins(ctx context.Context, key model.Key) ([]wire.Call, error) {
	ids, err := s.o.Retry.TwinsOf(ctx, key)
	if err != nil {
		return nil, err
	}
	calls, err := s.o.Archive.Calls(ctx, ids[:min(len(ids), twinsShown)], false)
	shown := []wire.Call{}
	for _, c := range slices.Backward(calls) {
		shown = append(shown, showCall(c, false))
	}
	return shown, err
}

// previewRetry says whether a retry would be accepted, and what it would have to allow.
func (s *Service) previewRetry(ctx context.Context, d *wire.CallDetail) error {
	for {
		refusals, err := s.o.Retry.Preview(ctx, []uuid.UUID{d.ID}, lifecycle.Ask{ID: call.NewID(), Overwrite: d.Superseded})
		if err != nil {
			return err
		}
		refusal := refusals[d.ID]
		if errors.Is(refusal, lifecycle.ErrSuperseded) && !d.Superseded {
			d.Superseded = true
			continue
		}
		if errors.Is(refusal, lifecycle.ErrUnmatched) {
			d.Explanation = wire.ExplainUnmatched(d.State, d.Reason)
		}
		d.Unsafe = errors.Is(refusal, lifecycle.ErrUnsafe) || errors.Is(refusal, lifecycle.ErrDuplicate)
		d.CanRetry = d.Unsafe || refusal == nil
		return nil
	}
}

// findCall refuses an id that any call outside the scope has, since acts go by the id alone.
func (s *Service) findCall(ctx context.Context, scope *model.Scope, id uuid.UUID, withBodies bool) (wire.Call, error) {
	calls, err := s.o.Archive.Calls(ctx, []uuid.UUID{id}, withBodies)
	if err != nil {
		return wire.Call{}, err
	}
	if len(calls) == 0 {
		return wire.Call{}, explainRefusal(lifecycle.ErrNotFound)
	}
	if slices.ContainsFunc(calls, func(c model.Call) bool { return !scope.HasCall(c.Owner, c.API) }) {
		return wire.Call{}, outside(scope)
	}
	return showCall(calls[0], withBodies), nil
}

// ownersOf is never nil, so that an act on a call that was nobody's is not taken for its API's present owner's.
func ownersOf(c wire.Call) []string {
	if c.Owner == "" {
		return []string{}
	}
	return []string{c.Owner}
}

// Retry asks the scheduler to send a call now. It still waits for the API's breaker.
func (s *Service) Retry(ctx context.Context, id uuid.UUID, action wire.Action) (wire.Acted, error) {
	entry := model.AuditEntry{Action: model.ActionRetry, Note: action.Note}
	allowed := url.Values{}
	if action.AllowDuplicate {
		allowed.Set("allow_duplicate", "true")
	}
	if action.AllowOverwrite {
		allowed.Set("allow_overwrite", "true")
	}
	entry.Params = allowed.Encode()
	return s.actOnCall(ctx, id, entry, func(ctx context.Context, e *model.AuditEntry) error {
		e.Result = model.ResultPending
		ask := lifecycle.Ask{ID: e.ID, AllowDuplicate: action.AllowDuplicate, Overwrite: action.AllowOverwrite, Single: true}
		refusals, err := s.o.Retry.Request(ctx, []uuid.UUID{id}, ask)
		if err != nil {
			return err
		}
		return refusals[id]
	})
}

func (s *Service) actOnCall(ctx context.Context, id uuid.UUID, entry model.AuditEntry, do func(context.Context, *model.AuditEntry) error) (acted wire.Acted, _ error) {
	entry.Target = id.String()
	err := s.actOwn(ctx, model.Operator, entry, func(ctx context.Context, e *model.AuditEntry, scope *model.Scope) (err error) {
		if acted.Call, err = s.findCall(ctx, scope, id, false); err != nil {
			return err
		}
		acted.AuditID, e.API, e.Owners = e.ID, acted.API, ownersOf(acted.Call)
		if err := do(ctx, e); err != nil {
			return explainRefusal(err)
		}
		// It has happened, so a failure to read it back must not say otherwise.
		if after, err := s.findCall(ctx, scope, id, false); err == nil {
			acted.Call = after
		}
		return nil
	})
	return acted, err
}

// explainRefusal words the scheduler's refusals, and leaves other errors as they are.
func explainRefusal(err error) error {
	conflict := func(code wire.Code, detail string) error {
		return wire.NewProblem(http.StatusConflict, code, "%s", detail)
	}
	switch {
	case errors.Is(err, lifecycle.ErrNotFound):
		return notFound("There is no such call. Its record may still be on the way from its agent, or past retention.")
	case errors.Is(err, lifecycle.ErrDelivered):
		return conflict(wire.CodeDelivered, "The call has already been delivered.")
	case errors.Is(err, lifecycle.ErrUnsafe):
		return conflict(wire.CodeUnsafe, "The API may already have applied this call. Set allow_duplicate to send it once more all the same.")
	case errors.Is(err, lifecycle.ErrDuplicate):
		return conflict(wire.CodeDuplicate, "A twin of this call has been delivered, or is waiting to be. Set allow_duplicate to send this one as well.")
	case errors.Is(err, lifecycle.ErrSuperseded):
		return conflict(wire.CodeSuperseded, "A newer write has replaced this one. Set allow_overwrite to send it over the newer data.")
	case errors.Is(err, lifecycle.ErrNotSealed):
		return conflict(wire.CodeNotSealed, "No copy of the request was kept, so it cannot be sent again.")
	case errors.Is(err, lifecycle.ErrUnmatched):
		return conflict(wire.CodeNotSealed, "The request is kept, but no API in the policy matches it any more. List its address again, then retry it.")
	case errors.Is(err, lifecycle.ErrEdited):
		return conflict(wire.CodeEdited, "The call, or a twin of it, has been replaced by an edited copy.")
	case errors.Is(err, lifecycle.ErrUnderWay):
		return conflict(wire.CodeUnderWay, "A retry of this call is already under way.")
	}
	return err
}

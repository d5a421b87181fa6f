package ops

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/bulk"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// preview reports a filter whose period has ended, so that even starting by that filter takes in no newer calls.
func (s *Service) preview(ctx context.Context, scope *model.Scope, b model.Bulk, filter wire.CallFilter) (wire.Bulk, error) {
	search := searchOf(filter, scope, true)
	if now := time.Now().UTC(); filter.Until.IsZero() && filter.Since.Before(now) {
		filter.Until = now
	}
	b.Filter = filter.Values().Encode()
	forecast, err := s.o.Bulk.Preview(ctx, b, search)
	shown := showBulk(ctx, b, forecast.Plain)
	if b.AllowDuplicate {
		shown.BulkCounts = showCounts(forecast.Allowed)
	} else if !shown.Cancels() {
		shown.IfAllowed = new(showCounts(forecast.Allowed))
	}
	shown.State, shown.Estimated = wire.BulkPreview, !forecast.Exact
	return shown, err
}

// startPreviewed gives the bulk action its preview's id, so a second start finds the first.
func (s *Service) startPreviewed(ctx context.Context, b model.Bulk, r wire.BulkRequest) (wire.Bulk, error) {
	var started bool
	shown, err := readOwn(ctx, s, model.Operator, func(ctx context.Context, _ *model.Scope) (shown model.Bulk, err error) {
		if shown, started, err = s.o.Admin.Bulk(ctx, *r.Preview); started || err != nil {
			return shown, err
		}
		shown, found, err := s.o.Admin.Preview(ctx, *r.Preview)
		switch {
		case err != nil:
		case !found:
			err = notFound("There is no such preview, so nothing was done. One lasts an hour; preview again.")
		case time.Since(shown.ShownAt) > bulk.PreviewLasts:
			err = wire.NewProblem(http.StatusConflict, wire.CodeConflict, "The preview is over an hour old, so nothing was done. Preview again.")
		case shown.Program == model.Erased:
			err = wire.NewProblem(http.StatusConflict, wire.CodeConflict, "An erasure has removed the preview's program, so nothing was done.")
		}
		return shown, err
	})
	// Before the filters are compared, which would tell of another's.
	if scope := s.reach(ctx, model.Operator); err == nil && !scope.Covers(shown.Owners) {
		err = outside(scope)
	}
	if err == nil {
		err = checkSame(r, shown)
	}
	if err != nil {
		return wire.Bulk{}, err
	}
	if started {
		return s.Bulk(ctx, shown.ID)
	}
	if r.JQ != nil && !s.sameProgram(shown, r.JQ) {
		return wire.Bulk{}, wire.Invalid("jq", "is not as in the preview; leave it out, or preview again")
	}
	b.Edited, b.Program, b.Owners = shown.Edited, shown.Program, shown.Owners
	b.ID, b.ShownAt, b.Filter, b.Note = shown.ID, shown.ShownAt, shown.Filter, cmp.Or(r.Note, shown.Note)
	if r.AllowDuplicate == nil {
		b.AllowDuplicate = shown.AllowDuplicate
	}
	return s.start(ctx, b, s.o.Bulk.StartPreviewed)
}

// checkSame lets a request repeat its preview's filter, but not change it.
func checkSame(r wire.BulkRequest, shown model.Bulk) error {
	if r.Kind != shown.Kind {
		return wire.Invalid("preview", "is of a bulk %s", shown.Kind)
	}
	was, elapsed := filterOf(shown), time.Since(shown.ShownAt)+time.Minute
	// A time ago has moved on since the preview.
	for _, times := range [][2]*time.Time{{&r.Since, &was.Since}, {&r.Until, &was.Until}} {
		if times[0].Sub(*times[1]).Abs() <= elapsed {
			*times[0] = *times[1]
		}
	}
	for name, values := range r.Values() {
		if values[0] != was.Values().Get(name) {
			return wire.Invalid(name, "is not as in the preview; leave it out, or preview again")
		}
	}
	return nil
}

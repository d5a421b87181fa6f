package api

import (
	"net/url"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// The types here are embedded in the routes' inputs, and are exported because
// huma fills only exported fields.

// Paging is the parameters of a list that has pages.
type Paging struct {
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	Cursor string `query:"cursor" doc:"The next of the page before."`
}

func (p Paging) page() wire.Page { return wire.Page{Limit: p.Limit, Cursor: p.Cursor} }

// Period is the parameters that bound a read in time.
type Period struct {
	Since string `query:"since" doc:"RFC 3339, a UTC date, or a time ago such as 2h."`
	Until string `query:"until" doc:"As since. The period ends just before it."`
}

// during calls read with the period, unless it is malformed.
func during[T any](p Period, read func(since, until time.Time) (T, error)) (T, error) {
	since, until, err := wire.ParsePeriod(p.Since, p.Until, time.Now().UTC())
	if err != nil {
		return *new(T), err
	}
	return read(since, until)
}

// ByID names a call or a bulk retry.
type ByID struct {
	ID uuid.UUID `path:"id"`
}

// ByName names an API or a token.
type ByName struct {
	Name string `path:"name"`
}

// Noted is the note of an act that has no body.
type Noted struct {
	Note string `query:"note" doc:"Why; kept in the audit log."`
}

// Acting is a body that may be left out.
type Acting struct {
	Body *wire.Action
}

func (a Acting) action() wire.Action {
	if a.Body == nil {
		return wire.Action{}
	}
	return *a.Body
}

// callQuery declares the filter for OpenAPI; wire.ParseCallFilter reads it, as it does for the console.
type callQuery struct {
	API       string `query:"api"`
	Partition string `query:"partition"`
	State     string `query:"state" doc:"One or more, separated by commas: success, retrying, failed, maxed_out, skipped, cancelled."`
	Owner     string `query:"owner"`
	Workload  string `query:"workload"`
	Method    string `query:"method"`
	Status    string `query:"status" doc:"A status (503), a class (5xx), or 0 for no answer."`
	Reason    string `query:"reason"`
	Text      string `query:"q" doc:"A call id, a trace id, or text in the URL or, for operators, the bodies."`
	Exact     bool   `query:"exact" doc:"q must not be part of a longer word or id."`
	Endpoint  string `query:"endpoint" doc:"As in a call, such as /v1/orders/{id}."`
	Label     string `query:"label" doc:"All of these, such as team=search,version=v41. NAME= selects calls without that label."`
	Bulk      string `query:"bulk" doc:"The id of a bulk action, or of a preview."`
	Bodies    bool   `query:"bodies" doc:"Include bodies, in pages of at most 100. Needs the role operator, and is audited."`
	Period
	Paging

	raw string
}

// Resolve implements huma.Resolver.
func (q *callQuery) Resolve(ctx huma.Context) []error {
	q.raw = ctx.URL().RawQuery
	return nil
}

func (q *callQuery) filter() (wire.CallFilter, error) {
	values, err := url.ParseQuery(q.raw)
	if err != nil {
		return wire.CallFilter{}, wire.Invalid("query", "%v", err)
	}
	return wire.ParseCallFilter(values, time.Now().UTC())
}

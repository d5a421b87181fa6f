package ops

import (
	"context"
	"encoding/base64"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// searchOf takes a filter that has been validated.
func searchOf(f wire.CallFilter, scope *model.Scope, inBodies bool) model.Search {
	search := model.Search{
		API: f.API, Partition: f.Partition, Owner: f.Owner, Workload: f.Workload, Method: f.Method, States: f.States, Reason: f.Reason,
		Since: f.Since, Until: f.Until, Query: f.Query, InBodies: inBodies, Whole: f.Exact, Scope: scope,
	}
	search.Endpoint = f.Endpoint
	search.Labels, _ = wire.ParseLabels(f.Label)
	if id, err := uuid.Parse(f.Bulk); err == nil {
		search.Bulk = &id
	}
	if low, high, err := f.StatusRange(); f.Status != "" && err == nil {
		search.Statuses = &model.StatusRange{Low: low, High: high}
	}
	return search
}

func showCall(c model.Call, withBodies bool) wire.Call {
	shown := wire.Call{
		ID: c.ID, API: c.API, Partition: c.Partition, Owner: c.Owner, Workload: c.Workload, Method: c.Method, URL: c.URL, Status: c.Status,
		State: c.State, RetryCount: c.RetryCount, NextRetryAt: c.NextRetryAt, Outcome: c.Outcome, Reason: c.Reason,
		TraceID: c.TraceID, DurationMS: c.DurationMS, CreatedAt: c.CreatedAt, UpdatedAt: c.UpdatedAt, DuplicateOf: c.DuplicateOf, ParentID: c.ParentID,
	}
	shown.Endpoint, shown.Labels, shown.Fields, shown.FirstByteMS = c.Endpoint, c.Labels, c.Fields, c.FirstByteMS
	if withBodies {
		shown.Bodies = showBodies(c.RequestBody, c.ResponseBody)
	}
	return shown
}

func showAttempt(a model.Attempt, withBodies bool) wire.Attempt {
	shown := wire.Attempt{
		Number: a.Number, Kind: a.Kind, StartedAt: a.StartedAt, DurationMS: a.DurationMS, Workload: a.Workload, Agent: a.Agent,
		Status: a.Status, Outcome: a.Outcome, Cause: a.Cause, Error: a.Error,
		Request: showMessage(a.Request), Response: showMessage(a.Response), Fields: a.Fields.Map(), FirstByteMS: a.FirstByteMS,
	}
	if a.RequestID != uuid.Nil {
		shown.RequestID = &a.RequestID
	}
	if withBodies {
		shown.Bodies = showBodies(string(a.Request.Body), string(a.Response.Body))
	}
	return shown
}

func showMessage(m call.Message) wire.Message {
	shown := wire.Message{ContentType: m.ContentType, Size: m.Size, Truncated: m.Truncated}
	for line := range strings.Lines(string(m.Headers)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		shown.Headers = append(shown.Headers, wire.Header{Name: name, Value: value})
	}
	return shown
}

func showBodies(request, response string) (b wire.Bodies) {
	b.RequestBody, b.RequestBodyEncoding = showBody(request)
	b.ResponseBody, b.ResponseBodyEncoding = showBody(response)
	return b
}

// showBody keeps bytes that JSON would replace.
func showBody(body string) (text *string, encoding string) {
	if !utf8.ValidString(body) {
		body, encoding = base64.StdEncoding.EncodeToString([]byte(body)), wire.Base64
	}
	return &body, encoding
}

func showToken(t model.Token) wire.Token {
	return wire.Token{
		Name: t.Name, Role: t.Role, Owners: t.Owners, Workload: t.Workload, CreatedBy: t.CreatedBy,
		CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt, RevokedAt: t.RevokedAt,
	}
}

func showEndpoint(e model.APIEndpoint) wire.Endpoint {
	return wire.Endpoint{Method: e.Method, Path: e.Path, Calls: e.Calls}
}

// hiddenSearch stands for text that was searched for in bodies, and so may quote one.
const hiddenSearch = "[hidden]"

// mayQuote reports whether the caller may read the payloads of all these owners.
func mayQuote(ctx context.Context, owners []string) bool {
	id := auth.From(ctx)
	return id.Role.Allows(model.Operator) || (&model.Scope{Owners: id.Teams.Owners(model.Operator)}).Covers(owners)
}

func showFilter(ctx context.Context, f wire.CallFilter, owners []string) wire.CallFilter {
	if f.Query != "" && !mayQuote(ctx, owners) {
		f.Query = hiddenSearch
	}
	return f
}

func showEntry(ctx context.Context, e model.AuditEntry) wire.AuditEntry {
	if params, _ := url.ParseQuery(e.Params); params.Has("q") && !mayQuote(ctx, e.Owners) {
		params.Set("q", hiddenSearch)
		e.Params = params.Encode()
	}
	return wire.AuditEntry(e)
}

func showEntries(ctx context.Context, entries []model.AuditEntry) []wire.AuditEntry {
	shown := make([]wire.AuditEntry, len(entries))
	for i, e := range entries {
		shown[i] = showEntry(ctx, e)
	}
	return shown
}

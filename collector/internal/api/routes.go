package api

import (
	"cmp"
	"context"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

func (r routes) calls() {
	type actOnCall struct {
		ByID
		Acting
	}
	type retry struct {
		ByID
		Body *wire.Retry
	}
	route(r, "GET /calls", "list-calls", "Search calls, newest first",
		func(ctx context.Context, in *callQuery) (wire.List[wire.Call], error) {
			filter, err := in.filter()
			if err != nil {
				return wire.List[wire.Call]{}, err
			}
			if in.Bodies {
				return r.ops.CallsWithBodies(ctx, filter, in.page())
			}
			return r.ops.Calls(ctx, filter, in.page())
		})
	route(r, "GET /calls/{id}", "get-call", "Get a call with its attempts",
		func(ctx context.Context, in *ByID) (wire.CallDetail, error) { return r.ops.Call(ctx, in.ID) })
	route(r, "POST /calls/{id}/retry", "retry-call", "Retry a call now, or send a fixed copy in its place (operator)",
		func(ctx context.Context, in *retry) (wire.Acted, error) {
			return r.ops.RetryOrFix(ctx, in.ID, *cmp.Or(in.Body, &wire.Retry{}))
		})
	route(r, "POST /calls/{id}/cancel", "cancel-call", "Give up a call that is owed a retry, or dismiss one that has ended (operator)",
		func(ctx context.Context, in *actOnCall) (wire.Acted, error) {
			return r.ops.Cancel(ctx, in.ID, in.action())
		})
}

func (r routes) apis() {
	type override struct {
		ByName
		Body wire.Override
	}
	route(r, "GET /apis", "list-apis", "List the policy's APIs, then the busiest unlisted hosts",
		func(ctx context.Context, in *Period) (wire.List[wire.API], error) {
			return whole(during(*in, func(since, until time.Time) ([]wire.API, error) { return r.ops.APIs(ctx, since, until) }))
		})
	route(r, "GET /apis/{name}", "get-api", "Get an API", aboutAPI(r.ops.API))
	route(r, "POST /apis/{name}/breaker", "override-breaker", "Hold a breaker open or closed, or hand it back (admin)",
		func(ctx context.Context, in *override) (wire.API, error) {
			return r.ops.Override(ctx, in.Name, in.Body)
		})
	route(r, "POST /apis/{name}/pause", "pause-retries", "Hold an API's retries (operator)", wholeOrPartition(r.ops.Pause, r.ops.PausePartition))
	route(r, "POST /apis/{name}/resume", "resume-retries", "Release an API's retries (operator)", wholeOrPartition(r.ops.Resume, r.ops.ResumePartition))
}

func (r routes) statistics() {
	route(r, "GET /apis/{name}/series", "get-series", "Get an API's traffic over time", aboutAPI(r.ops.Series))
	route(r, "GET /apis/{name}/timeline", "get-timeline", "Get an API's breaker and health states over time", aboutAPI(r.ops.Timeline))
	route(r, "GET /apis/{name}/endpoints", "list-endpoints", "Rank an API's endpoints",
		func(ctx context.Context, in *apiPeriod) (wire.List[wire.Endpoint], error) {
			return whole(aboutAPI(r.ops.Endpoints)(ctx, in))
		})
	route(r, "GET /unlisted", "list-unlisted", "Rank the hosts that the policy does not list",
		func(ctx context.Context, in *Period) (wire.List[wire.Host], error) {
			return whole(during(*in, func(since, until time.Time) ([]wire.Host, error) { return r.ops.Unlisted(ctx, since, until) }))
		})
	route(r, "GET /report", "get-report", "Get the vendor SLA table",
		func(ctx context.Context, in *Period) (wire.Report, error) {
			return during(*in, func(since, until time.Time) (wire.Report, error) { return r.ops.Report(ctx, since, until) })
		})
	route(r, "GET /agents", "list-agents", "List the connected agents",
		func(ctx context.Context, _ *struct{}) (wire.List[wire.Agent], error) { return whole(r.ops.Agents(ctx)) })
	route(r, "GET /status", "get-status", "Describe this collector, its policy and its stores",
		func(ctx context.Context, _ *struct{}) (wire.Status, error) { return r.ops.Status(ctx) })
}

type apiPeriod struct {
	ByName
	Period
}

func aboutAPI[T any](read func(ctx context.Context, name string, since, until time.Time) (T, error)) func(context.Context, *apiPeriod) (T, error) {
	return func(ctx context.Context, in *apiPeriod) (T, error) {
		return during(in.Period, func(since, until time.Time) (T, error) { return read(ctx, in.Name, since, until) })
	}
}

func (r routes) access() {
	type auditQuery struct {
		Actor     string `query:"actor"`
		Action    string `query:"action"`
		Target    string `query:"target" doc:"A call's id also finds the bulk actions that took it up, with its own result in each."`
		API       string `query:"api"`
		Partition string `query:"partition" doc:"Acts on this partition, and bulk actions that were filtered by it."`
		Period
		Paging
	}
	type revoke struct {
		ByName
		Noted
	}
	route(r, "GET /audit", "list-audit", "List who did what, newest first",
		func(ctx context.Context, in *auditQuery) (wire.List[wire.AuditEntry], error) {
			return during(in.Period, func(since, until time.Time) (wire.List[wire.AuditEntry], error) {
				filter := model.AuditFilter{Actor: in.Actor, Action: model.AuditAction(in.Action), Target: in.Target, API: in.API, Partition: in.Partition, Since: since, Until: until}
				return r.ops.Audit(ctx, filter, in.page())
			})
		})
	route(r, "GET /me", "get-me", "Say whose credential this is",
		func(ctx context.Context, _ *struct{}) (wire.Me, error) { return auth.From(ctx).Me(), nil })
	route(r, "GET /tokens", "list-tokens", "List tokens (admin)",
		func(ctx context.Context, _ *struct{}) (wire.List[wire.Token], error) { return whole(r.ops.Tokens(ctx)) })
	route(r, "POST /tokens", "create-token", "Make a token (admin)",
		func(ctx context.Context, in *struct{ Body wire.TokenRequest }) (wire.Token, error) {
			return r.ops.CreateToken(ctx, in.Body)
		})
	route(r, "DELETE /tokens/{name}", "revoke-token", "Revoke a token (admin)",
		func(ctx context.Context, in *revoke) (wire.Token, error) {
			return r.ops.RevokeToken(ctx, in.Name, in.Note)
		})
}

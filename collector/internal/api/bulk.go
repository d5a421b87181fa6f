package api

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// BulkRetryRequest is a wire.BulkRequest whose times may be written as in a query.
type BulkRetryRequest struct {
	wire.BulkRequest
	Since string `json:"since,omitempty" pattern:"\\S" doc:"RFC 3339, a UTC date, or a time ago such as 2h."`
	Until string `json:"until,omitempty" pattern:"\\S" doc:"As since."`
}

func (r routes) bulkActions() {
	r.bulks(model.KindRetry, "Retry every call that matches, or preview that (operator)")
	r.bulks(model.KindCancel, "Give up or dismiss every call that matches, or preview that (operator)")
}

func (r routes) bulks(kind model.BulkKind, summary string) {
	type stop struct {
		ByID
		Noted
	}
	type callsQuery struct {
		ByID
		Result string `query:"result" doc:"Only the calls with this result."`
		Paging
	}
	path, id, noun := wire.BulkPath(kind), "bulk-"+string(kind), "bulk "+string(kind)
	route(r, "POST "+path, "start-"+id, summary,
		func(ctx context.Context, in *struct{ Body BulkRetryRequest }) (wire.Bulk, error) {
			return during(Period{in.Body.Since, in.Body.Until}, func(since, until time.Time) (wire.Bulk, error) {
				request := in.Body.BulkRequest
				request.Kind, request.Since, request.Until = kind, since, until
				return r.ops.StartBulk(ctx, request)
			})
		})
	route(r, "GET "+path, "list-"+path[1:], "List each "+noun+", newest first",
		func(ctx context.Context, in *Paging) (wire.List[wire.Bulk], error) {
			return r.ops.Bulks(ctx, in.page(), kind)
		})
	route(r, "GET "+path+"/{id}", "get-"+id, "Get a "+noun+"'s progress",
		func(ctx context.Context, in *ByID) (wire.Bulk, error) { return r.ops.Bulk(ctx, in.ID) })
	route(r, "GET "+path+"/{id}/calls", "list-"+id+"-calls", "List each call's result in a "+noun+", oldest first",
		func(ctx context.Context, in *callsQuery) (wire.List[wire.BulkCall], error) {
			return r.ops.BulkCalls(ctx, in.ID, in.Result, in.page())
		})
	route(r, "DELETE "+path+"/{id}", "stop-"+id, "Stop a "+noun+" (operator)",
		func(ctx context.Context, in *stop) (wire.Bulk, error) { return r.ops.StopBulk(ctx, in.ID, in.Note) })
}

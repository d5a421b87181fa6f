package api

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

func (r routes) incidents() {
	type query struct {
		API string `query:"api"`
		Period
		Paging
	}
	route(r, "GET /incidents", "list-incidents", "List the APIs' outages, newest first",
		func(ctx context.Context, in *query) (wire.List[wire.Incident], error) {
			return during(in.Period, func(since, until time.Time) (wire.List[wire.Incident], error) {
				return r.ops.Incidents(ctx, in.API, since, until, in.page())
			})
		})
	route(r, "GET /incidents/{id}", "get-incident", "Get an incident with its timeline",
		func(ctx context.Context, in *ByID) (wire.IncidentDetail, error) { return r.ops.Incident(ctx, in.ID) })
}

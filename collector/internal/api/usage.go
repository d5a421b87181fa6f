package api

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

func (r routes) usage() {
	type query struct {
		By       []string `query:"by,explode" doc:"Up to 6 of api, owner, workload, method, endpoint, label:NAME and field:NAME, separated by commas. By default api,endpoint."`
		API      string   `query:"api"`
		Owner    string   `query:"owner"`
		Workload string   `query:"workload"`
		Method   string   `query:"method"`
		Endpoint string   `query:"endpoint"`
		Label    []string `query:"label,explode" doc:"As in a search for calls."`
		Limit    int      `query:"limit" minimum:"1" maximum:"1000" default:"100"`
		Period
	}
	route(r, "GET /usage", "get-usage", "Group calls by endpoint, label or field, and add up their fields",
		func(ctx context.Context, in *query) (wire.Usage, error) {
			return during(in.Period, func(since, until time.Time) (wire.Usage, error) {
				return r.ops.Usage(ctx, wire.UsageQuery{
					By: wire.JoinList(in.By), API: in.API, Owner: in.Owner, Workload: in.Workload, Method: in.Method, Endpoint: in.Endpoint,
					Label: wire.JoinList(in.Label), Since: since, Until: until, Limit: in.Limit,
				})
			})
		})
}

package api

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

const (
	checkPolicy = "check-policy"
	// maxPolicyBytes has room for a policy and the files that it includes.
	maxPolicyBytes = 16 << 20
)

func (r routes) policies() {
	type query struct {
		API string `query:"api" doc:"Only the calls that were recorded under this API or host."`
		Period
	}
	route(r, "GET /suggestions", "list-suggestions", "Draw policy from recorded traffic",
		func(ctx context.Context, in *query) (wire.Suggestions, error) {
			return during(in.Period, func(since, until time.Time) (wire.Suggestions, error) {
				return r.ops.Suggest(ctx, in.API, since, until)
			})
		})
	route(r, "POST /policy-checks", checkPolicy, "Say what a policy would change, and change nothing",
		func(ctx context.Context, in *struct{ Body wire.PolicyCheck }) (wire.Impact, error) {
			return during(Period{in.Body.Since, in.Body.Until}, func(since, until time.Time) (wire.Impact, error) {
				return r.ops.CheckPolicy(ctx, in.Body, since, until)
			})
		})
}

package api

import (
	"context"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

func (r routes) erasures() {
	route(r, "POST /erasures", "start-erasure", "Remove a person's e-mail address or id from all that is stored, or count where it is (admin)",
		func(ctx context.Context, in *struct{ Body wire.ErasureRequest }) (wire.Erasure, error) {
			return r.ops.StartErasure(ctx, in.Body)
		})
	route(r, "GET /erasures", "list-erasures", "List erasures, newest first (admin)",
		func(ctx context.Context, in *Paging) (wire.List[wire.Erasure], error) {
			return r.ops.Erasures(ctx, in.page())
		})
	route(r, "GET /erasures/{id}", "get-erasure", "Get an erasure's progress (admin)",
		func(ctx context.Context, in *ByID) (wire.Erasure, error) { return r.ops.Erasure(ctx, in.ID) })
}

package api

import (
	"context"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

func (r routes) undelivered() {
	type query struct {
		API string `query:"api"`
		Paging
	}
	route(r, "GET /undelivered", "list-undelivered", "Group the writes that ended undelivered and that nobody has dealt with",
		func(ctx context.Context, in *query) (wire.Undelivered, error) {
			return r.ops.Undelivered(ctx, in.API, in.page())
		})
}

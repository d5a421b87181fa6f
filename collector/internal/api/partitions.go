package api

import (
	"context"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/shared/call"
)

// pausing is the input of a pause or a resumption, whose body may be left out.
type pausing struct {
	ByName
	Body *wire.Pausing
}

type (
	actOnWhole     func(ctx context.Context, name, note string) (wire.API, error)
	actOnPartition func(ctx context.Context, name string, partition call.Partition, note string) (wire.API, error)
)

func wholeOrPartition(whole actOnWhole, one actOnPartition) func(context.Context, *pausing) (wire.API, error) {
	return func(ctx context.Context, in *pausing) (wire.API, error) {
		switch {
		case in.Body == nil:
			return whole(ctx, in.Name, "")
		case in.Body.Partition == nil:
			return whole(ctx, in.Name, in.Body.Note)
		}
		return one(ctx, in.Name, *in.Body.Partition, in.Body.Note)
	}
}

func (r routes) partitions() {
	type query struct {
		ByName
		Partition string `query:"partition" doc:"Only this one."`
		InTrouble bool   `query:"trouble" doc:"Only those that are held, have a breaker that is not closed or is forced, or wait for credentials."`
		Paging
	}
	route(r, "GET /apis/{name}/partitions", "list-partitions", "List an API's partitions that are open, held or owed calls, by name",
		func(ctx context.Context, in *query) (wire.List[wire.Partition], error) {
			return r.ops.Partitions(ctx, in.Name, wire.PartitionFilter{Partition: call.Partition(in.Partition), InTrouble: in.InTrouble}, in.page())
		})
}

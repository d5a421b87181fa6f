package ops

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// partitionPauseSpans goes by the audit log's newest entries, since only the latest pause of a partition is kept elsewhere.
// Another owner's are left out, since they name accounts.
func (s *Service) partitionPauseSpans(ctx context.Context, name string, p period) ([]wire.PartitionSpan, error) {
	spans, changes := []wire.PartitionSpan{}, map[call.Partition][]model.Pause{}
	if api := s.o.Policy.Current().API(name); api == nil || len(api.PartitionBy) == 0 || !s.reach(ctx, model.Viewer).HasAPI(name) {
		return spans, nil
	}
	for _, action := range []model.AuditAction{model.ActionPause, model.ActionResume} {
		entries, err := s.o.Admin.FindAudit(ctx, model.AuditFilter{API: name, Action: action, Since: p.from, Until: p.to}, uuid.Nil, wire.MaxLimit)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			// An act that changed nothing says so in its detail.
			if params, _ := url.ParseQuery(e.Params); params.Has("partition") && e.Result == model.ResultOK && e.Detail == "" {
				partition := call.Partition(params.Get("partition"))
				changes[partition] = append(changes[partition], model.Pause{Time: e.Time, Paused: action == model.ActionPause, Actor: e.Actor, Note: e.Note})
			}
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(changes)) {
		slices.SortFunc(changes[partition], func(a, b model.Pause) int { return a.Time.Compare(b.Time) })
		for _, span := range p.pauseSpans(changes[partition]) {
			if span.Detail != "" { // otherwise it is only the time before the first
				spans = append(spans, wire.PartitionSpan{Span: span, Partition: partition})
			}
		}
	}
	return spans, nil
}

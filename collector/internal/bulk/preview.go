package bulk

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

const (
	// PreviewLasts is how long a preview can be started. Its tables keep it for twice as long.
	// Limit: the time within which a preview can be started.
	PreviewLasts = time.Hour
	// Limit: calls that a preview judges. Past it, all counts but "matched" are estimates.
	previewSample = 4000
)

// Forecast is what starting a preview would do.
type Forecast struct {
	Plain, Allowed model.BulkCounts // without leave to make duplicates, and with it
	Exact          bool             // otherwise all but the total is scaled up from the newest calls
}

// Preview lists the calls that match now, and keeps the list under the bulk action's id for StartPreviewed.
func (s *Service) Preview(ctx context.Context, b model.Bulk, search model.Search) (f Forecast, _ error) {
	matching, err := s.Archive.MatchingCalls(ctx, search)
	if err != nil {
		return f, err
	}
	matched, sample, err := s.Admin.ListPreview(ctx, b.ID, matching, previewSample)
	if err != nil {
		return f, err
	}
	ids := make([]uuid.UUID, len(sample))
	for i := range sample {
		ids[i] = sample[i].ID
	}
	answers, err := s.kindOf(b).judge(ctx, ids, false)
	if err != nil {
		return f, err
	}
	for i := range sample {
		sample[i].Plain, _ = resultOf(answers[sample[i].ID])
		f.Plain[sample[i].Plain]++
	}
	if f.Plain[model.BulkUnsafe] > 0 {
		if answers, err = s.kindOf(b).judge(ctx, ids, true); err != nil {
			return f, err
		}
	}
	for i := range sample {
		sample[i].Allowed, _ = resultOf(answers[sample[i].ID])
		f.Allowed[sample[i].Allowed]++
	}
	if f.Exact = matched == int64(len(sample)); !f.Exact {
		f.Plain, f.Allowed = scaled(f.Plain, matched), scaled(f.Allowed, matched)
	}
	return f, s.Admin.PutPreview(ctx, b, sample)
}

func scaled(counts model.BulkCounts, total int64) model.BulkCounts {
	sampled := counts.Total()
	for result := range counts {
		counts[result] = counts[result] * total / sampled
	}
	counts[model.BulkQueued] = total - counts.Skipped()
	return counts
}

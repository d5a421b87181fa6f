package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	maxDimensions = 6
	// byMinuteWithin is how long ago a period may begin and be read by the minute.
	byMinuteWithin = 6*time.Hour + time.Minute
)

// Usage groups the calls of a period, by default the last day. Labels and fields can name people, so it keeps to the caller's owners.
func (s *Service) Usage(ctx context.Context, q wire.UsageQuery) (wire.Usage, error) {
	return readFigures(ctx, s, q.Since, q.Until, day, func(ctx context.Context, p period) (wire.Usage, error) {
		query, by, err := s.usageQuery(ctx, q, p)
		if err != nil {
			return wire.Usage{}, err
		}
		limit := query.Limit
		query.Limit++
		groups, err := s.o.Archive.Usage(ctx, query)
		usage := wire.Usage{Since: query.Since, Until: query.Until, By: by, Items: []wire.UsageGroup{}, More: len(groups) > limit}
		for _, g := range groups[:min(len(groups), limit)] {
			usage.Items = append(usage.Items, showUsage(g, by))
		}
		return usage, err
	})
}

func (s *Service) usageQuery(ctx context.Context, q wire.UsageQuery, p period) (query model.UsageQuery, by []string, err error) {
	f := wire.CallFilter{API: q.API, Owner: q.Owner, Workload: q.Workload, Method: q.Method, Endpoint: q.Endpoint, Label: q.Label}.Tidy()
	if err := f.Validate("state"); err != nil {
		return query, nil, err
	}
	query = model.UsageQuery{Owner: f.Owner, Workload: f.Workload, Method: f.Method, Endpoint: f.Endpoint, Limit: cmp.Or(q.Limit, wire.DefaultLimit)}
	query.Labels, _ = wire.ParseLabels(f.Label) // it has been validated
	if query.By, by, err = dimensionsOf(cmp.Or(strings.TrimSpace(q.By), "api,endpoint")); err != nil {
		return query, nil, err
	}
	// The rollup outlasts the calls, which are all that spell knows of, so a name that it does not know may still be right.
	if query.API, err = s.spell(ctx, model.NameAPI, f.API); err != nil {
		query.API = f.API
	}
	if query.Scope, err = s.confine(s.reach(ctx, model.Viewer), wire.CallFilter{API: query.API, Owner: query.Owner}); err != nil {
		return query, nil, err
	}
	step := time.Hour
	if query.ByMinute = time.Since(p.from) <= byMinuteWithin; query.ByMinute {
		step = time.Minute
	}
	query.Since, query.Until = p.from.Truncate(step), p.to.Add(step-1).Truncate(step)
	return query, by, nil
}

// dimensionsOf also returns the clean spelling of each.
func dimensionsOf(list string) (dimensions []model.Dimension, names []string, _ error) {
	plain := []model.DimensionKind{model.ByAPI, model.ByOwner, model.ByWorkload, model.ByMethod, model.ByEndpoint}
	for item := range strings.SplitSeq(list, ",") {
		kind, name, named := strings.Cut(item, ":")
		d := model.Dimension{Kind: model.DimensionKind(strings.ToLower(strings.TrimSpace(kind))), Name: strings.TrimSpace(name)}
		sound := !named && slices.Contains(plain, d.Kind) || (d.Kind == model.ByLabel || d.Kind == model.ByField) && call.CheckPairName(d.Name) == nil
		switch {
		case !sound:
			return nil, nil, wire.Invalid("by", "%.40q is not api, owner, workload, method, endpoint, label:NAME or field:NAME", item)
		case slices.Contains(dimensions, d):
			return nil, nil, wire.Invalid("by", "has %.80q twice", item)
		case len(dimensions) == maxDimensions:
			return nil, nil, wire.Invalid("by", "has more than %d", maxDimensions)
		}
		dimensions, names = append(dimensions, d), append(names, strings.TrimSuffix(string(d.Kind)+":"+d.Name, ":"))
	}
	return dimensions, names, nil
}

func showUsage(g model.UsageGroup, by []string) wire.UsageGroup {
	shown := wire.UsageGroup{
		Group: map[string]string{}, Totals: g.Totals,
		Calls: int64(g.Calls), Succeeded: int64(g.Succeeded), APIFailures: int64(g.APIFailures), Retries: int64(g.Retries),
	}
	for i, name := range by {
		shown.Group[name] = g.Values[i]
	}
	if g.Timed > 0 {
		shown.MeanMS, shown.MeanFirstByteMS = new(float64(g.DurationUS/g.Timed)/1000), new(float64(g.FirstByteUS/g.Timed)/1000)
	}
	return shown
}

package archive

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// The bounds of one period, API and workload.
const (
	// Of a dimension with more values than this, only those with such a share of the attempts stay apart.
	// Limit: values of a label, a field or the endpoint in one period of usage_hours. Past it, the rare become "(other)".
	maxValues = 100
	// Limit: their combinations, likewise.
	maxSeries = 1000
	// maxUnmerged bounds the memory of a count. It is far above maxSeries, so that shares are judged on many attempts.
	maxUnmerged = 20_000
)

// series is what the attempts that are counted together have in common.
type series struct {
	method, endpoint string
	labels, fields   call.Pairs
}

func (s series) dimensions() iter.Seq2[model.Dimension, string] {
	return func(yield func(model.Dimension, string) bool) {
		more := yield(model.Dimension{Kind: model.ByMethod}, s.method) && yield(model.Dimension{Kind: model.ByEndpoint}, s.endpoint)
		for name, value := range s.labels.All() {
			more = more && yield(model.Dimension{Kind: model.ByLabel, Name: name}, value)
		}
		for name, value := range s.fields.All() {
			more = more && yield(model.Dimension{Kind: model.ByField, Name: name}, value)
		}
	}
}

// tally counts the series of one period, API and workload. When they are too many it merges the values of the
// dimension that has the most, so that a label with a value for each user leaves the counts by team exact.
type tally struct {
	counts map[series]*model.Usage
	// apart has, for each dimension that has been merged, the values that were not.
	apart map[model.Dimension]map[string]bool
	// names is nil, or the only labels and fields that are counted.
	names map[model.Dimension]bool
}

func newTally() *tally {
	return &tally{counts: map[series]*model.Usage{}, apart: map[model.Dimension]map[string]bool{}}
}

func (t *tally) add(s series, usage *model.Usage) {
	if t.put(s, usage); len(t.counts) > maxUnmerged {
		t.shrink(maxUnmerged / 2)
	}
}

func (t *tally) put(s series, usage *model.Usage) {
	if len(t.apart) > 0 || t.names != nil {
		s = series{
			t.shown(model.Dimension{Kind: model.ByMethod}, s.method), t.shown(model.Dimension{Kind: model.ByEndpoint}, s.endpoint),
			t.shownPairs(model.ByLabel, s.labels), t.shownPairs(model.ByField, s.fields),
		}
	}
	if t.counts[s] == nil {
		t.counts[s] = new(model.Usage)
	}
	t.counts[s].Add(usage)
}

func (t *tally) shown(d model.Dimension, value string) string {
	if apart, merged := t.apart[d]; merged && !apart[value] {
		return model.Other
	}
	return value
}

func (t *tally) shownPairs(kind model.DimensionKind, pairs call.Pairs) call.Pairs {
	var shown string
	for name, value := range pairs.All() {
		if d := (model.Dimension{Kind: kind, Name: name}); t.names == nil || t.names[d] {
			shown += name + "=" + t.shown(d, value) + "\n"
		}
	}
	return call.Pairs(shown)
}

// spread is how the attempts fall among a dimension's values.
type spread struct {
	model.Dimension
	attempts uint64
	values   map[string]uint64
}

// spreads puts the dimension with the most values first.
func (t *tally) spreads() (_ []*spread, attempts uint64) {
	all := map[model.Dimension]*spread{}
	for s, usage := range t.counts {
		attempts += usage.Attempts()
		for d, value := range s.dimensions() {
			if all[d] == nil {
				all[d] = &spread{Dimension: d, values: map[string]uint64{}}
			}
			all[d].attempts += usage.Attempts()
			all[d].values[value] += usage.Attempts()
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b *spread) int {
		return cmp.Or(len(b.values)-len(a.values), cmp.Compare(b.attempts, a.attempts), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	}), attempts
}

// shrink merges until there are no more than so many series, and no dimension has too many values.
func (t *tally) shrink(most int) {
	for len(t.counts) > min(most, maxValues) {
		spreads, attempts := t.spreads()
		switch widest := spreads[0]; {
		case len(widest.values) > maxValues+1: // one may be Other
			t.merge(widest, (attempts+maxValues-1)/maxValues)
		case len(t.counts) <= most:
			return
		case len(spreads) > 4*call.MaxPairs || len(widest.values) == 1: // it is the names that vary
			t.dropRareNames(spreads)
		default:
			t.merge(widest, attempts+1)
		}
		counts := t.counts
		t.counts = map[series]*model.Usage{}
		for s, usage := range counts {
			t.put(s, usage)
		}
	}
}

// merge leaves apart the values that have at least so many attempts.
func (t *tally) merge(s *spread, least uint64) {
	apart := map[string]bool{}
	for value, attempts := range s.values {
		if attempts >= least {
			apart[value] = true
		}
	}
	t.apart[s.Dimension] = apart
}

// dropRareNames keeps the commoner half of the labels and fields.
func (t *tally) dropRareNames(spreads []*spread) {
	spreads = slices.DeleteFunc(spreads, func(s *spread) bool { return s.Name == "" })
	slices.SortStableFunc(spreads, func(a, b *spread) int { return cmp.Compare(b.attempts, a.attempts) })
	t.names = map[model.Dimension]bool{}
	for _, s := range spreads[:min(len(spreads)/2, 2*call.MaxPairs)] {
		t.names[s.Dimension] = true
	}
}

package ops

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/erasure"
	"github.com/outrigger-io/outrigger/shared/call"
)

func labelled(at time.Time, labels, fields call.Pairs) model.Row {
	row := attempt(at, 200)
	row.Labels, row.Fields, row.FirstByte = labels, fields, 40*time.Millisecond
	return row
}

// usage counts what is stored, and returns the groups by their values.
func (f fixture) usage(t *testing.T, q wire.UsageQuery) map[string]wire.UsageGroup {
	t.Helper()
	_, err := f.o.Archive.RollUpUsage(t.Context())
	require.NoError(t, err)
	found, err := f.Usage(as(t, model.Viewer), q)
	require.NoError(t, err)
	groups := map[string]wire.UsageGroup{}
	for _, g := range found.Items {
		var values []string
		for _, by := range found.By {
			values = append(values, g.Group[by])
		}
		groups[strings.Join(values, " ")] = g
	}
	return groups
}

func TestUsageCountsEachReplyOnce(t *testing.T) {
	f, now := newFixture(t), time.Now()
	old := labelled(now.Add(-30*time.Hour), "team=search\n", "model=big\ntokens=1000\n")
	first := labelled(now.Add(-3*time.Minute), "team=search\nversion=it's \\n\n", "model=big\ntokens=300\n")
	first.Endpoint = "chat"
	failed := attempt(now.Add(-2*time.Minute), 503)
	failed.Labels, failed.URL = "team=ads\n", "http://127.0.0.1:1/2024-01-01/orders/12345"
	retry := failed
	retry.Kind, retry.Attempt, retry.ErrandID, retry.Outcome, retry.Fields = call.KindRetry, 1, call.NewID(), call.Delivered, "model=small\ntokens=7\n"
	f.insert(t, old, first, failed, retry, labelled(now.Add(-time.Minute), "", ""))
	f.insert(t, first, retry) // a batch that came twice

	groups := f.usage(t, wire.UsageQuery{By: "label:team,field:model", Since: now.Add(-48 * time.Hour)})
	require.Len(t, groups, 4)
	require.Equal(t, map[string]float64{"tokens": 1300}, groups["search big"].Totals)
	require.Equal(t, new(40.0), groups["search big"].MeanFirstByteMS)
	require.Equal(t, []int64{0, 1, 7}, []int64{groups["ads small"].Calls, groups["ads small"].Retries, int64(groups["ads small"].Totals["tokens"])})
	require.EqualValues(t, 1, groups["ads "].APIFailures)
	require.EqualValues(t, 1, f.count(t, "usage_hours WHERE labels['team'] = 'ads' AND totals['tokens'] = 7"))

	groups = f.usage(t, wire.UsageQuery{By: "endpoint", Since: now.Add(-time.Hour)})
	require.Len(t, groups, 3)
	require.Contains(t, groups, "/2024-01-01/orders/{id}")
	require.Len(t, f.usage(t, wire.UsageQuery{By: "api", Label: `version=it's \n`, Endpoint: "chat"}), 1)

	for label, want := range map[string]int{"team=search": 2, `team=search, version=it's \n`: 1, "team=sea": 0, "eam=search": 0, "team=": 1} {
		found, err := f.Calls(as(t, model.Viewer), wire.CallFilter{Label: label}, wire.Page{})
		require.NoError(t, err)
		require.Len(t, found.Items, want, label)
	}
	found, err := f.Calls(as(t, model.Viewer), wire.CallFilter{Endpoint: "chat", States: []call.State{call.Success}, Label: "team=search"}, wire.Page{})
	require.NoError(t, err)
	require.Len(t, found.Items, 1)
	require.Equal(t, first.Labels.Map(), found.Items[0].Labels)
	require.Equal(t, first.Fields.Map(), found.Items[0].Fields)
	require.EqualValues(t, 1, f.count(t, "calls WHERE fields['tokens'] = '300' AND labels['team'] = 'search' AND endpoint = 'chat' AND first_byte_ms = 40"))
	require.EqualValues(t, 2, f.count(t, "attempts WHERE labels['team'] = 'ads' AND endpoint LIKE '%{id}'"))

	for _, bad := range []wire.UsageQuery{{By: "team"}, {By: "label:"}, {By: "api,api"}, {By: "api", Label: "team"}, {By: "api", Label: "a=1,a=2"}} {
		_, err := f.Usage(as(t, model.Viewer), bad)
		require.Equal(t, 400, Problem(err).Status, bad)
	}
}

func TestDaysAndHoursOfUsageAddUp(t *testing.T) {
	f, now := newFixture(t), time.Now().Truncate(time.Hour)
	var ago []int
	for _, batch := range [][]int{{100, 93, 86, 79}, {72, 65, 58, 51, 44, 37, 30, 23, 16, 9, 2}, {90, 25, 1}} { // the last are late
		for _, hours := range batch {
			f.insert(t, labelled(now.Add(-time.Duration(hours)*time.Hour), "team=ads\n", ""))
		}
		ago = append(ago, batch...)
		for _, period := range [][2]int{{120, 0}, {88, 12}, {70, 50}} {
			within := slices.DeleteFunc(slices.Clone(ago), func(hours int) bool { return hours > period[0] || hours <= period[1] })
			q := wire.UsageQuery{By: "label:team", Since: now.Add(-time.Duration(period[0]) * time.Hour), Until: now.Add(-time.Duration(period[1]) * time.Hour)}
			require.EqualValues(t, len(within), f.usage(t, q)["ads"].Calls, period)
		}
		require.EqualValues(t, len(ago), f.count(t, "usage_days ARRAY JOIN range(calls) AS each"))
	}
	require.Positive(t, f.count(t, "usage_by_day"))
}

func TestALabelWithManyValuesLeavesTheOthersExact(t *testing.T) {
	f, at := newFixture(t), time.Now().Add(-10*time.Hour)
	var rows []model.Row
	for i := range 1500 {
		user := fmt.Sprint(i)
		if i%3 == 0 {
			user = "heavy"
		}
		rows = append(rows, labelled(at, call.PairsOf(map[string]string{"team": fmt.Sprint("t", i%2), "user": user}), "tokens=2\n"))
	}
	f.insert(t, rows[:50]...)
	require.Greater(t, len(f.usage(t, wire.UsageQuery{By: "label:user"})), 30)
	f.insert(t, rows[50:]...)
	users := f.usage(t, wire.UsageQuery{By: "label:user"})
	require.Len(t, users, 2)
	require.Equal(t, []int64{500, 1000}, []int64{users["heavy"].Calls, users[model.Other].Calls})
	require.InDelta(t, 1500, f.usage(t, wire.UsageQuery{By: "label:team"})["t1"].Totals["tokens"], 0)
}

func TestErasureAndRetentionReachTheUsageRollup(t *testing.T) {
	f, now := newFixture(t), time.Now()
	row := labelled(now.Add(-72*time.Hour), "team=ads\nuser=ann77123\n", "id=77123\nname=ann77123\ntokens=5\n")
	row.Endpoint = "/users/ann77123"
	f.insert(t, row, labelled(now.Add(-time.Hour), "team=ads\nuser=ann77123\n", ""), labelled(now.Add(-time.Hour), "team=ads\nuser=bob\n", ""))
	all := wire.UsageQuery{By: "label:user", Since: now.Add(-100 * time.Hour)}
	require.Len(t, f.usage(t, all), 2)
	require.NoError(t, f.o.Archive.RetainCalls(t.Context(), now.Add(-24*time.Hour)))
	require.Zero(t, f.count(t, "usage_by_minute WHERE period < now() - INTERVAL 2 DAY"))

	store, holds := erasure.New(f.sql), func(text string, _ uuid.UUID) bool { return strings.Contains(text, "77123") }
	removed, err := store.RemoveTexts(t.Context(), &model.Scope{Owners: []string{"another"}}, holds)
	require.NoError(t, err)
	require.False(t, removed, "an owner's erasure leaves other owners' usage alone")
	texts, _, err := store.CountTexts(t.Context(), nil, holds)
	require.NoError(t, err)
	require.GreaterOrEqual(t, texts, uint64(5+4), "in minutes and hours, and in days")
	for _, want := range []bool{true, false} {
		removed, err := store.RemoveTexts(t.Context(), nil, holds)
		require.NoError(t, err)
		require.Equal(t, want, removed)
	}
	for _, table := range []string{"usage_by_minute", "usage_by_hour", "usage_by_day"} {
		require.Zero(t, f.count(t, table+" WHERE toString((endpoints, label_sets, field_sets, total_sets)) LIKE '%77123%'"))
	}
	require.EqualValues(t, 3, f.count(t, "usage_hours WHERE labels['team'] = 'ads' AND calls = 1"))
	require.EqualValues(t, 1, f.count(t, "usage_hours WHERE totals['tokens'] = 5 AND endpoint = '"+model.Erased+"'"))

	require.NoError(t, f.o.Archive.RetainRollups(t.Context(), now.Add(-24*time.Hour)))
	require.EqualValues(t, 2, f.count(t, "usage_hours"))
}

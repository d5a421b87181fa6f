package ops

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

func unlistedCall(host, address string) model.Row {
	row := attempt(time.Now().Add(-time.Minute), 200)
	row.API, row.Owner, row.Unlisted, row.URL = host, "", true, address
	return row
}

func TestAHostLeavesTheUnlistedOnceAllOfItIsListed(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), as(t, model.Viewer)
	f.insert(t, unlistedCall("erp", "http://erp:8080/a"), unlistedCall("erp", "http://erp:8080/a"), unlistedCall("erp", "http://erp:9/b?x=1"),
		unlistedCall("::1", "http://[::1]:7/%zz\xff"), unlistedCall("mesh", "http://mesh/"))
	require.NoError(t, second(f.o.Archive.RollUp(ctx)))
	unlisted := func(policy string) (names []string, snippets string) {
		f.o.Policy.Set(parsePolicy(t, policy))
		hosts, err := f.Unlisted(ctx, time.Time{}, time.Time{})
		require.NoError(t, err)
		overview, err := f.Overview(ctx, time.Time{}, time.Time{})
		require.NoError(t, err)
		require.Len(t, overview.Unlisted, len(hosts))
		require.Len(t, overview.APIs, len(hosts)+len(f.o.Policy.Current().APIs))
		for _, host := range hosts {
			names, snippets = append(names, host.Name), snippets+host.Snippet
		}
		return names, snippets
	}
	names, snippets := unlisted("bypass: [mesh]")
	require.Equal(t, []string{"erp", "::1"}, names)
	require.Regexp(t, `(?s)erp:8080/\*.*erp:9/\*`, snippets, "every port, the busiest first")
	names, _ = unlisted("apis: [{name: one, match: 'erp:8080'}]")
	require.Contains(t, names, "erp")
	names, _ = unlisted("apis:\n" + snippets)
	require.Equal(t, []string{"mesh"}, names)
}

func TestOnlyOperatorsGetSuggestionsFromPayloads(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for i := range 3 {
		row := attempt(time.Now().Add(-time.Minute), 200)
		row.Request.Headers, row.Request.Body = fmt.Appendf(nil, "Idempotency-Key: %d\n", i), []byte(`{"dob": "1990-01-02"}`)
		f.insert(t, row)
	}
	seen, err := f.Suggest(as(t, model.Viewer), "", time.Time{}, time.Time{})
	require.NoError(t, err)
	require.Contains(t, seen.YAML, `"/orders"`)
	require.NotRegexp(t, `Idempotency-Key|dob`, seen.YAML)
	require.Zero(t, f.count(t, "audit_log"))

	seen, err = f.Suggest(as(t, model.Operator), "CRM", time.Unix(1, 0), time.Time{})
	require.NoError(t, err)
	require.Regexp(t, `(?s)31 days.*Idempotency-Key.*dob`, seen.YAML)
	require.EqualValues(t, 1, f.count(t, "audit_log WHERE target = 'suggestions'"))
	requireCode(t, wire.CodeInvalid, second(f.Suggest(as(t, model.Viewer), "nothing", time.Time{}, time.Time{})))
}

func TestCheckingAPolicyCountsHistoryAndKeepsItsSecrets(t *testing.T) {
	f, ctx := newFixture(t), as(t, model.Viewer)
	t.Setenv("OF_THE_COLLECTOR", "x")
	var log bytes.Buffer
	f.o.Log = slog.New(slog.NewTextHandler(&log, nil))
	f.insert(t, attempt(time.Now().Add(-20*day), 200), attempt(time.Now().Add(-10*day), 200), attempt(time.Now().Add(-time.Hour), 200))
	require.NoError(t, second(f.o.Archive.RollUp(ctx)))
	check := func(text string) (wire.Impact, error) {
		return f.CheckPolicy(ctx, wire.PolicyCheck{Policy: text, Variables: map[string]string{"HOOK": "https://x.test/hunter2"}}, time.Time{}, time.Time{})
	}
	result, err := check(testPolicy + "alerts: [{type: slack, url: '${HOOK}'}]\nretention: {calls: 7d, rollups: 15d, events: 2d, audit: 2d}")
	require.NoError(t, err)
	require.True(t, result.Loss)
	require.Empty(t, result.Traffic)
	require.Equal(t, []wire.HistoryChange{
		{Key: "retention.calls", From: "30d", To: "7d", Deleted: 2}, {Key: "retention.rollups", From: "400d", To: "15d", Deleted: 1},
		{Key: "retention.events", From: "400d", To: "2d"}, {Key: "retention.audit", From: "400d", To: "2d"},
	}, result.History)

	result, err = check(strings.Replace(testPolicy, "owner: sales", "proxy: 'http://u:hunter2@p.test'", 1))
	require.NoError(t, err)
	require.False(t, result.Loss)
	require.Equal(t, "would get other settings: owner, proxy", result.Traffic[0].Message)
	requireCode(t, wire.CodeInvalid, second(check("bypass: ['${OF_THE_COLLECTOR}']")))
	requireCode(t, wire.CodeInvalid, second(check("hunter2: 1")))
	require.Empty(t, log.String())
	require.Zero(t, f.count(t, "audit_log"))
}

package ops

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestAnExactSearchFindsWholeWordsAndQuotesThem(t *testing.T) {
	t.Parallel()
	f, operator := newFixture(t), as(t, model.Operator)
	whole := []string{
		"order-10", `{"id":"ORDER-10"}`, "a=order-10&b", "q=%22order-10%22", "/order-10.json", "See order-10.", `a\norder-10`,
		"\xfforder-10\xff", "order-103\n" + strings.Repeat("é", 100) + " order-10",
	}
	parts := []string{"order-103", "reorder-10", "order-10-b", "order-10_1", "order-10.5", "eu.order-10", "order-10é"}
	var rows []model.Row
	for _, body := range append(parts, whole...) {
		row := attempt(time.Now(), 503)
		row.Request.Body = []byte(body)
		rows = append(rows, row)
	}
	f.insert(t, rows...)
	find := func(filter wire.CallFilter) []wire.Call {
		list, err := f.Calls(operator, filter, wire.Page{})
		require.NoError(t, err)
		return list.Items
	}
	require.Len(t, find(wire.CallFilter{Query: "order-10"}), len(rows))
	require.Len(t, find(wire.CallFilter{Query: "10É"}), 1)
	var quoted []string
	for _, c := range find(wire.CallFilter{Query: "order-10", Exact: true, States: []call.State{call.Failed}}) {
		require.Zero(t, c.Bodies)
		require.Equal(t, "request_body", c.Match.In)
		quoted = append(quoted, c.Match.Before+"<"+c.Match.Text+">"+c.Match.After)
	}
	require.Len(t, quoted, len(whole), quoted)
	require.Subset(t, quoted, []string{`{"id":"<ORDER-10>"}`, strings.Repeat("é", 40) + " <order-10>"})
	require.Empty(t, find(wire.CallFilter{Query: strings.Repeat("x", wire.MaxText), Exact: true}))

	require.EqualValues(t, 3, f.count(t, "audit WHERE action = 'payload_view'"), "a quotation is a look at a payload")
	require.Zero(t, f.count(t, "audit WHERE params LIKE '%order%'"))
	seen, err := f.Calls(as(t, model.Viewer), wire.CallFilter{Query: "order"}, wire.Page{})
	require.NoError(t, err)
	require.Equal(t, &wire.Match{In: "url", Before: "http://127.0.0.1:1/", Text: "order", After: "s"}, seen.Items[0].Match)
}

func TestFiltersForgiveTypingAndRefuseTheUnknown(t *testing.T) {
	t.Parallel()
	f, ctx, row := newFixture(t), as(t, model.Operator), attempt(time.Now(), 503)
	other := attempt(time.Now().Add(-time.Hour), 200)
	other.API, other.Owner, other.Workload, other.Method = "gone", "Old Team", "batch", "PURGE"
	f.insert(t, row, other)
	find := func(name, value string) (wire.List[wire.Call], error) {
		filter, err := wire.ParseCallFilter(url.Values{name: {value}}, time.Now())
		require.NoError(t, err)
		return f.Calls(ctx, filter, wire.Page{})
	}
	id := row.ID.String()
	for _, c := range [][2]string{
		{"api", " CRM "}, {"api", "Gone"}, {"owner", "old team"}, {"workload", "Shop"}, {"method", "purge "}, {"status", " 5XX"},
		{"state", "Failed, Maxed out"}, {"reason", "Manual mode"}, {"since", time.Now().Add(-time.Minute).UTC().Format("2006-01-02 15:04:05 MST")},
		{"q", "…" + id[24:]}, {"q", "..." + strings.ToUpper(id[24:])}, {"q", id[28:]}, {"q", id[:13]}, {"q", " " + strings.ToUpper(id)},
	} {
		list, err := find(c[0], c[1])
		require.NoError(t, err, c)
		require.Len(t, list.Items, 1, c)
		if c[0] == "q" {
			require.Equal(t, "id", list.Items[0].Match.In, c)
		}
	}
	for _, name := range []string{"api", "owner", "workload", "method"} {
		_, err := find(name, "nosuch")
		requireCode(t, wire.CodeInvalid, err)
		require.Equal(t, name, Problem(err).Parameter)
	}
	quiet, err := find("api", "Mail")
	require.NoError(t, err, "a listed API need not have had a call")
	require.Empty(t, quiet.Items)

	require.NoError(t, second(f.Retry(ctx, row.ID, wire.Action{})))
	acts, err := f.Audit(ctx, model.AuditFilter{Target: "…" + id[24:], Actor: " The-Operator", Action: "Retry", API: "CRM"}, wire.Page{})
	require.NoError(t, err)
	require.Len(t, acts.Items, 1)
}

func TestWhySaysWhatTheAPIAnsweredAndWhetherItMayHaveTheWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	unanswered := func(outcome call.Outcome, cause call.Cause) model.Row {
		row := attempt(time.Now(), 503)
		row.Status, row.Outcome, row.Cause = 0, outcome, cause
		return row
	}
	rejected, read := attempt(time.Now(), 422), attempt(time.Now(), 500)
	rejected.Response.Body, read.Method = []byte("no such\n plan"), "GET"
	for want, row := range map[string]model.Row{
		"the API answered 500 Internal Server Error. The write may have been applied.":                                       attempt(time.Now(), 500),
		"the API answered 422 Unprocessable Entity (“no such plan”). Going by the API's answers, the write was not applied.": rejected,
		"the API gave no answer in time. The write may have been applied.":                                                   unanswered(call.Unknown, call.CauseTimeout),
		"the API could not be reached. The write never reached the API, so it was not applied.":                              unanswered(call.NotSent, call.CauseConnect),
		"the API answered 500 Internal Server Error.":                                                                        read,
	} {
		f.insert(t, row)
		got, err := f.Call(as(t, model.Operator), row.ID)
		require.NoError(t, err)
		require.True(t, strings.HasSuffix(got.Explanation.Why, "On the original call, "+want), got.Explanation.Why)
		require.Equal(t, strings.Contains(want, "may have"), got.MaybeApplied)
	}
	got, err := f.Call(as(t, model.Viewer), rejected.ID)
	require.NoError(t, err)
	require.NotContains(t, got.Explanation.Why, "plan", "a viewer is shown no body")
}

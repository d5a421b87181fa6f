package ops

import (
	"context"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

func (f fixture) undelivered(t *testing.T) int64 {
	api, err := f.API(as(t, model.Viewer), "crm", time.Time{}, time.Time{})
	require.NoError(t, err)
	return api.Undelivered
}

func TestUndeliveredFollowsEachCall(t *testing.T) {
	t.Parallel()
	f, ctx, at := newFixture(t), as(t, model.Operator), time.Now().Add(-48*time.Hour)
	failed, owed, read, owedRead := attempt(at, 503), promised(time.Now()), attempt(at, 503), promised(time.Now())
	read.Method, owedRead.Method = "GET", "GET"
	f.receive(t, failed, owed, read, owedRead, attempt(at, 200))
	require.EqualValues(t, 1, f.undelivered(t))
	f.send(t, owed)(422)
	f.send(t, owedRead)(422)
	require.EqualValues(t, 2, f.undelivered(t))

	require.NoError(t, second(f.Cancel(ctx, failed.ID, wire.Action{})))
	require.EqualValues(t, 1, f.undelivered(t))
	require.NoError(t, f.o.Archive.CompactUndelivered(ctx, 0))
	require.EqualValues(t, 1, f.count(t, "undelivered"))
	f.receive(t, failed)
	require.EqualValues(t, 1, f.undelivered(t), "a spool that is sent again brings nothing back")

	require.NoError(t, second(f.Retry(ctx, failed.ID, wire.Action{})))
	require.EqualValues(t, 1, f.undelivered(t))
	f.send(t, failed)(503)
	require.EqualValues(t, 2, f.undelivered(t))

	require.NoError(t, f.o.Archive.RetainCalls(ctx, time.Now().Add(time.Hour)))
	require.Zero(t, f.undelivered(t))
}

func TestEachGroupsFilterSelectsExactlyIt(t *testing.T) {
	t.Parallel()
	f, ctx, at := newFixture(t), as(t, model.Operator), time.Now().Add(-time.Minute)
	add := func(method, path string, status int, reason call.Reason) {
		row := attempt(at, status)
		row.Method, row.URL, row.Reason, row.Response.Body = method, "http://127.0.0.1:1"+path, reason, []byte("no such customer")
		if status == 0 {
			row.Outcome = call.NotSent
		}
		f.insert(t, row)
	}
	for _, id := range []string{"1", "2", "3?dry=1"} {
		add("POST", "/orders/"+id, 422, call.ReasonRejected)
	}
	add("GET", "/orders/4", 422, call.ReasonRejected)
	add("PUT", "/orders/5", 422, call.ReasonRejected)
	add("POST", "/orders/6/refund", 422, call.ReasonRejected)
	add("POST", "/orders/7", 503, call.ReasonManualMode)
	add("POST", "/orders/8", 500, call.ReasonUnsafe)
	add("POST", "", 0, call.ReasonManualMode)

	seen, err := f.Undelivered(as(t, model.Viewer), "", wire.Page{Limit: 4})
	require.NoError(t, err)
	require.Nil(t, seen.Items[0].Sample.ResponseBody)
	seen, err = f.Undelivered(as(t, model.Viewer), "", wire.Page{Cursor: seen.Next})
	require.NoError(t, err)
	require.Len(t, seen.Items, 2)
	require.Zero(t, f.count(t, "audit"))

	all, err := f.Undelivered(ctx, "crm", wire.Page{})
	require.NoError(t, err)
	require.EqualValues(t, 8, all.Total)
	largest := all.Items[0]
	require.Equal(t, []any{int64(3), "/orders/{id}", wire.RemedyFix, "no such customer"}, []any{largest.Count, largest.Endpoint, largest.Action, *largest.Sample.ResponseBody})
	require.EqualValues(t, 1, f.count(t, "audit WHERE action = 'payload_view'"))
	left := all.Total
	for _, group := range all.Items {
		bulk, err := f.StartBulk(ctx, wire.BulkRequest{Kind: model.KindCancel, CallFilter: group.Filter})
		require.NoError(t, err)
		require.Equal(t, []any{wire.BulkDone, group.Count, group.Count}, []any{bulk.State, bulk.Matched, bulk.Cancelled}, group)
		left -= group.Count
		require.Equal(t, left, f.undelivered(t))
	}
	require.Zero(t, left)
}

func TestEndpointsKeepDatesAndVersions(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	want, ids := map[uuid.UUID]string{}, []uuid.UUID{}
	var rows []model.Row
	for path, endpoint := range map[string]string{
		"/v1/charges/ch_3MmlLrLkdIwHu7ix/refund?x=1":      "/v1/charges/{id}/refund",
		"/admin/api/2024-10/orders/450789469.json":        "/admin/api/2024-10/orders/{id}.json",
		"/2010-04-01/Accounts/AC0f3b9d21aa/Messages.json": "/2010-04-01/Accounts/{id}/Messages.json",
		"/services/data/v59.0/sobjects/001D000000IqhSL":   "/services/data/v59.0/sobjects/{id}",
		"/20160918/instances/20160918":                    "/20160918/instances/{id}",
		"/api/10/v1/3d_secure/10":                         "/api/10/v1/3d_secure/{id}",
		"/v20240101/customers/cus_NffrFeUfNVtHib":         "/v20240101/customers/{id}",
		"/v1beta1/jobs/123456:cancel":                     "/v1beta1/jobs/{id}:cancel",
		"/v1p1beta1/2023-05-01-preview/oauth2_token":      "/v1p1beta1/2023-05-01-preview/oauth2_token",
		"/3.0/lists/" + uuid.NewString():                  "/3.0/lists/{id}",
		"/rest/api/3/issue/OPS-12":                        "/rest/api/3/issue/{id}",
		"/2/tweets/3":                                     "/2/tweets/{id}",
		"/orders/order-10/ada@example.com/b%40c.org":      "/orders/{id}/{id}/{id}",
		"/api/chat.postMessage":                           "/api/chat.postMessage",
		"/checkout_v2/":                                   "/checkout_v2/",
	} {
		row := attempt(time.Now(), 200)
		row.URL = "http://127.0.0.1:1" + path
		rows, ids, want[row.ID] = append(rows, row), append(ids, row.ID), endpoint
	}
	f.insert(t, rows...)
	calls, err := f.o.Archive.Calls(t.Context(), ids, false)
	require.NoError(t, err)
	require.Len(t, calls, len(want))
	for _, c := range calls {
		assert.Equal(t, want[c.ID], c.Endpoint)
	}
}

func TestCountingUndeliveredReadsNoOtherCalls(t *testing.T) {
	t.Parallel()
	const stored = 300_000
	f := newFixture(t)
	f.seed(t, stored, 1)
	want := f.count(t, "calls WHERE api = 'crm' AND state = 'failed'")
	require.EqualValues(t, want, f.undelivered(t))
	// Those dealt with are half of the merged table. Unmerged they are a quarter, which is just where compacting starts.
	require.NoError(t, f.sql.Exec(t.Context(), "OPTIMIZE TABLE undelivered FINAL"))
	require.NoError(t, f.o.Archive.CompactUndelivered(t.Context(), 0))
	require.Zero(t, f.count(t, "undelivered WHERE ended"))
	count := func(ctx context.Context) { require.NoError(t, second(f.o.Archive.Undelivered(ctx))) }

	f.insert(t, attempt(time.Now(), 503))
	require.Less(t, rowsRead(t.Context(), count), uint64(stored/10), "after a failure, when one call in a hundred is undelivered")
	require.EqualValues(t, want+1, f.undelivered(t))
	f.insert(t, attempt(time.Now(), 200))
	require.Less(t, rowsRead(t.Context(), count), uint64(stored/10))
}

func TestUndeliveredTakesInEarlierHistory(t *testing.T) {
	t.Parallel()
	f, ctx, at := newFixture(t), as(t, model.Operator), time.Now().Add(-72*time.Hour)
	for _, statement := range []string{
		"DROP VIEW undelivered_live_feed", "DROP VIEW undelivered_state_feed", "DROP TABLE undelivered SYNC",
		"ALTER TABLE migrations DELETE WHERE name LIKE '%undelivered%' SETTINGS mutations_sync = 1",
	} {
		require.NoError(t, f.sql.Exec(ctx, statement))
	}
	dismissed, rejected := attempt(at, 503), promised(time.Now())
	f.receive(t, attempt(at, 503), attempt(at, 200), promised(time.Now()), dismissed, rejected)
	f.send(t, rejected)(422)
	require.NoError(t, second(f.Cancel(ctx, dismissed.ID, wire.Action{})))

	require.NoError(t, f.sql.Migrate(ctx))
	require.EqualValues(t, 2, f.undelivered(t))
}

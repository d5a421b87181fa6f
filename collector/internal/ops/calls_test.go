package ops

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// The search has queries of its own, for speed. The view is what it must agree with.
func TestSearchAgreesWithTheCallsView(t *testing.T) {
	t.Parallel()
	f, ctx, now := newFixture(t), as(t, model.Viewer), time.Now()
	random := rand.New(rand.NewPCG(1, 2))
	var rows []model.Row
	var states []model.CallState
	for range 150 {
		// Few distinct times, so that pages end inside a millisecond.
		row := attempt(now.Add(-time.Second<<(3*random.IntN(6))), []int{200, 404, 503}[random.IntN(3)])
		if random.IntN(2) == 0 {
			row.API, row.Owner, row.Workload, row.Method = "mail", "growth", "batch", "PUT"
		}
		rows = append(rows, row)
		if row.Status != 200 && random.IntN(2) == 0 {
			state := []model.CallState{
				{State: call.Success, Status: 201}, {State: call.Retrying, Status: 502, Reason: call.ReasonBackoff},
			}[random.IntN(2)]
			state.Key, state.API, state.Facts = model.Key{ID: row.ID, Workload: row.Workload}, row.API, 2
			states = append(states, state)
		}
	}
	f.insert(t, rows...)
	f.insert(t, rows[:50]...) // a redelivered batch
	// Rows that are no calls, but enough of them that the search takes several windows.
	require.NoError(t, f.sql.Exec(ctx, `INSERT INTO records (created_at, order_id, attempt)
		SELECT now() - 20000, generateUUIDv4(), 1 FROM numbers(180000)`))
	require.NoError(t, f.o.Ledger.PutStates(ctx, states))
	require.NoError(t, f.o.Ledger.PutHolds(ctx, []model.QueueHold{{Queue: model.Queue{API: "crm", Workload: "shop"}, Reason: call.ReasonPaused}}))

	for where, filter := range map[string]wire.CallFilter{
		"true":                                            {},
		"state = 'success'":                               {States: []call.State{call.Success}},
		"state != 'success' AND owner = 'sales'":          {States: []call.State{call.Failed, call.Retrying}, Owner: "sales"},
		"status >= 500 AND api = 'mail'":                  {Status: "5xx", API: "mail"},
		"status = 201 AND method = 'PUT'":                 {Status: "201", Method: "put", Workload: "batch"},
		"reason = 'paused'":                               {Reason: call.ReasonPaused},
		"created_at BETWEEN now() - 3600 AND now() - 300": {Since: now.Add(-time.Hour), Until: now.Add(-5 * time.Minute)},
	} {
		type standing struct {
			ID     uuid.UUID `ch:"id"`
			State  string    `ch:"state"`
			Reason string    `ch:"reason"`
			Status uint16    `ch:"status"`
		}
		var want, got []standing
		require.NoError(t, f.sql.Select(ctx, &want, "SELECT id, state, reason, status FROM calls WHERE "+where+" ORDER BY created_at DESC, id DESC"))
		require.NotEmpty(t, want, where)
		for page := (wire.Page{Limit: 40}); ; {
			list, err := f.Calls(ctx, filter, page)
			require.NoError(t, err, where)
			for _, c := range list.Items {
				got = append(got, standing{c.ID, string(c.State), string(c.Reason), uint16(c.Status)})
			}
			if page.Cursor = list.Next; page.Cursor == "" {
				break
			}
		}
		require.Equal(t, want, got, where)
	}
}

func TestPayloads(t *testing.T) {
	t.Parallel()
	f, viewer, operator := newFixture(t), as(t, model.Viewer), as(t, model.Operator)
	const odd = `' OR 1=1 -- \ %_ {q:String} ? $1` + "\t\x00\xff"
	order := uuid.NewString()
	row := attempt(time.Now(), 500)
	row.URL, row.TraceID = "http://127.0.0.1:1/"+order+"/"+odd, [16]byte{0xab}
	row.Request = call.Message{Headers: []byte("X-Shop: a: b\n"), Body: []byte(`{"customer":"Grace"}`)}
	row.Response.Body = []byte{0xff, 0}
	f.insert(t, row, attempt(time.Now(), 200))

	for text, want := range map[string]int{
		odd: 1, "%": 1, "'": 1, row.ID.String(): 1, order: 1, "AB000000000000000000000000000000": 1, "ORDERS": 1, "grace": 0, "_x": 0,
	} {
		list, err := f.Calls(viewer, wire.CallFilter{Query: text}, wire.Page{})
		require.NoError(t, err, text)
		require.Len(t, list.Items, want, text)
	}

	seen, err := f.Call(viewer, row.ID)
	require.NoError(t, err)
	require.Zero(t, seen.Bodies)
	require.Zero(t, seen.Attempts[0].Bodies)
	require.Empty(t, seen.Attempts[0].Request.Headers)
	_, err = f.CallsWithBodies(viewer, wire.CallFilter{}, wire.Page{})
	requireCode(t, wire.CodeForbidden, err)
	require.Zero(t, f.count(t, "audit"))

	for range 2 {
		seen, err = f.Call(operator, row.ID)
		require.NoError(t, err)
	}
	require.Equal(t, wire.Bodies{RequestBody: new(`{"customer":"Grace"}`), ResponseBody: new("/wA="), ResponseBodyEncoding: wire.Base64}, seen.Bodies)
	require.Equal(t, []wire.Header{{Name: "X-Shop", Value: "a: b"}}, seen.Attempts[0].Request.Headers)
	require.True(t, seen.CanRetry && seen.Unsafe)
	require.EqualValues(t, 1, f.count(t, "audit WHERE action = 'payload_view' AND actor = 'the-operator'"))

	_, err = f.CallsWithBodies(operator, wire.CallFilter{Status: "500"}, wire.Page{})
	require.NoError(t, err)
	views, err := f.Audit(viewer, model.AuditFilter{Target: row.ID.String()}, wire.Page{})
	require.NoError(t, err)
	require.Len(t, views.Items, 2, "a look through a list is found by the call's id too")
}

func TestAnIDBelongsToTheWorkloadThatFirstUsedIt(t *testing.T) {
	t.Parallel()
	f, row := newFixture(t), attempt(time.Now(), 503)
	f.insert(t, row)
	row.Workload = "a-neighbour"
	f.insert(t, row)
	got, err := f.Call(as(t, model.Viewer), row.ID)
	require.NoError(t, err)
	require.Equal(t, "shop", got.Workload)
}

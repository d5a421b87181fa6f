package ops

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestALateDeliveryCorrectsTheAuditLog(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), as(t, wire.Operator)
	f.o.Retry.OnLateDelivery(f.CorrectResults)
	single, inBulk := attempt(time.Now().Add(-time.Minute), 503), attempt(time.Now().Add(-time.Minute), 503)
	inBulk.API = "mail"
	f.insert(t, single, inBulk)
	acted, err := f.Retry(ctx, single.ID, wire.Action{})
	require.NoError(t, err)
	bulk, err := f.StartBulk(ctx, wire.BulkRequest{CallFilter: wire.CallFilter{API: "mail"}})
	require.NoError(t, err)
	require.NoError(t, second(f.pass(ctx)))

	// Each is claimed, and its agent goes silent.
	var results []store.Row
	for _, row := range []store.Row{single, inBulk} {
		claim := store.Fact{
			Key: store.Key{ID: row.ID, Workload: "shop"}, Kind: store.FactClaim, Ref: uuid.New(), Round: 1, Attempt: 1, Sender: "shop",
			At: time.Now(), Until: time.Now().Add(-time.Second),
		}
		require.NoError(t, f.o.Store.AppendFacts(ctx, []store.Fact{claim}))
		require.NoError(t, f.o.Retry.Withdraw(ctx, []uuid.UUID{row.ID}, uuid.New())) // withdraws nothing, but settles the call
		row.Kind, row.OrderID, row.Status, row.Outcome = call.KindRetry, claim.Ref, 200, call.Delivered
		results = append(results, row)
	}
	for range 2 {
		require.NoError(t, second(f.pass(ctx)))
	}
	require.EqualValues(t, 2, f.count(t, "audit WHERE result = 'failed'"))

	require.NoError(t, second(f.o.Retry.Receive(ctx, results)))
	require.Equal(t, wire.ResultDelivered, f.entry(t, acted.AuditID).Result)
	require.Equal(t, "1 matched: 1 delivered, 0 failed, 0 skipped", f.entry(t, bulk.ID).Detail)
}

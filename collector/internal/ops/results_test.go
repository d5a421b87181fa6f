package ops

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

var owedOrFailed = wire.CallFilter{States: []call.State{call.Failed, call.Retrying}}

func TestAStopSaysWhatIsUnsent(t *testing.T) {
	t.Parallel()
	f, ctx, at := newFixture(t), as(t, model.Operator), time.Now().Add(-time.Minute)
	sent, onItsWay, cancelled, idle, owed := attempt(at, 503), attempt(at, 503), attempt(at, 503), attempt(at, 503), promised(at)
	f.receive(t, sent, onItsWay, cancelled, idle, owed)
	bulk, err := f.StartBulk(ctx, wire.BulkRequest{CallFilter: owedOrFailed})
	require.NoError(t, err)
	require.NoError(t, f.pass(ctx))
	f.send(t, sent)(200)
	answer := f.send(t, onItsWay)
	require.NoError(t, second(f.Cancel(ctx, cancelled.ID, wire.Action{})))

	bulk, err = f.StopBulk(as(t, model.Admin), bulk.ID, "wrong day")
	require.NoError(t, err)
	require.Equal(t, []int64{2, 2, 1, 1}, []int64{bulk.Finished(), bulk.Unsent, bulk.Retrying, bulk.Waiting()})
	require.Equal(t, "Of those, 1 will still be retried automatically, and 1 will not. For 1 more the stop may have been too late; "+
		"that is known once any attempt on its way has ended.", bulk.Outlook())

	answer(200)
	for range 2 {
		require.NoError(t, f.pass(ctx))
	}
	bulk, err = f.Bulk(ctx, bulk.ID)
	require.NoError(t, err)
	require.Equal(t, "the-admin", bulk.StoppedBy)
	require.Equal(t, "5 matched: 2 delivered, 0 failed, 1 skipped, 2 not sent", f.entry(t, bulk.ID).Detail)
	require.Equal(t, map[uuid.UUID]string{
		sent.ID: "delivered", onItsWay.ID: "delivered", cancelled.ID: "skipped", idle.ID: "withdrawn", owed.ID: "withdrawn",
	}, f.results(t, bulk.ID))
	require.EqualValues(t, 1, f.count(t, "bulk_retry_calls WHERE result = 'skipped'"))
}

func TestARetryCancelledOnItsWayGetsItsTrueResult(t *testing.T) {
	t.Parallel()
	f, ctx, at := newFixture(t), as(t, model.Operator), time.Now().Add(-time.Minute)
	single, inBulk := attempt(at, 503), attempt(at, 503)
	f.insert(t, single, inBulk)
	retried, err := f.Retry(ctx, single.ID, wire.Action{})
	require.NoError(t, err)
	bulk, err := f.StartBulk(ctx, wire.BulkRequest{})
	require.NoError(t, err)
	require.NoError(t, f.pass(ctx))

	for ask, row := range map[uuid.UUID]model.Row{retried.AuditID: single, bulk.ID: inBulk} {
		answer := f.send(t, row)
		cancel, err := f.Cancel(ctx, row.ID, wire.Action{})
		require.NoError(t, err)
		require.Equal(t, wire.MayBeTooLate, cancel.Warning)
		for range 2 {
			require.NoError(t, f.pass(ctx))
		}
		require.Equal(t, model.ResultPending, f.entry(t, ask).Result)
		answer(200)
		for range 2 {
			require.NoError(t, f.pass(ctx))
		}
		require.Equal(t, model.ResultDelivered, f.entry(t, ask).Result)
		require.Equal(t, model.CancelTooLate, f.entry(t, cancel.AuditID).Detail)
	}
}

func TestBulkCancel(t *testing.T) {
	t.Parallel()
	f, ctx, at := newFixture(t), as(t, model.Operator), time.Now().Add(-time.Minute)
	ended, owed, onItsWay, retried := attempt(at, 422), promised(at), promised(at), attempt(at, 503)
	f.receive(t, ended, owed, onItsWay, retried)
	preview, err := f.StartBulk(ctx, wire.BulkRequest{Kind: model.KindCancel, CallFilter: owedOrFailed, DryRun: true})
	require.NoError(t, err)
	require.EqualValues(t, 4, preview.Queued)
	answer := f.send(t, onItsWay)
	require.NoError(t, second(f.Retry(ctx, retried.ID, wire.Action{})))
	f.insert(t, attempt(at, 422))

	bulk, err := f.StartBulk(ctx, wire.BulkRequest{Kind: model.KindCancel, Preview: &preview.ID, Note: "test orders"})
	require.NoError(t, err)
	require.Equal(t, []int64{2, 1}, []int64{bulk.Cancelled, bulk.Waiting()})
	require.Zero(t, f.count(t, "bulk_retries"), "where it could be taken for a retry")
	answer(200)
	require.NoError(t, f.pass(ctx))
	require.Equal(t, map[uuid.UUID]string{ended.ID: "cancelled", owed.ID: "cancelled", onItsWay.ID: "delivered", retried.ID: "skipped"}, f.results(t, bulk.ID))
	entry := f.entry(t, bulk.ID)
	require.Equal(t, "bulk_cancel ok test orders", string(entry.Action)+" "+string(entry.Result)+" "+entry.Note)
	require.Equal(t, "4 matched: 2 cancelled, 1 skipped, 1 delivered all the same", entry.Detail)
	require.EqualValues(t, 2, f.count(t, "calls WHERE state = 'cancelled'"))
	retries, err := f.Bulks(ctx, wire.Page{}, model.KindRetry)
	require.NoError(t, err)
	require.Empty(t, retries.Items)
}

func TestRetryingASupersededCallThatIsStillOwedNeedsLeave(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), as(t, model.Operator)
	older, newer := promised(time.Now().Add(-time.Minute)), attempt(time.Now(), 200)
	older.Method, newer.Method = "PUT", "PUT"
	older.Identity.Resource = call.Hash(uuid.New())
	newer.Identity.Resource = older.Identity.Resource
	f.receive(t, older, newer)

	detail, err := f.Call(ctx, older.ID)
	require.NoError(t, err)
	require.True(t, detail.State == call.Retrying && detail.Superseded && detail.CanRetry)
	requireCode(t, wire.CodeSuperseded, second(f.Retry(ctx, older.ID, wire.Action{})))
	require.NoError(t, second(f.Retry(ctx, older.ID, wire.Action{AllowOverwrite: true})))
}

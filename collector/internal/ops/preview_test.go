package ops

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/ingest"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

func promised(at time.Time) model.Row {
	row := attempt(at, 503)
	row.Promised, row.Reason = true, ""
	return row
}

func (f fixture) receive(t *testing.T, rows ...model.Row) {
	receiver := ingest.Receiver{Engine: f.o.Retry, OnLateDelivery: func(ctx context.Context, deliveries []model.Row) error {
		return errors.Join(f.o.Audit.CorrectRetries(ctx, deliveries), f.o.Bulk.CorrectResults(ctx, deliveries))
	}}
	require.NoError(t, second(receiver.Receive(t.Context(), rows)))
}

// send puts a call's next attempt on its way, and returns what reports the API's answer.
func (f fixture) send(t *testing.T, row model.Row) (answer func(status int)) {
	calls, err := f.o.Retry.Calls(t.Context(), []uuid.UUID{row.ID})
	require.NoError(t, err)
	claim := calls[0].Claim("shop", f.o.Retry.Now(), time.Now().Add(time.Hour))
	require.NoError(t, f.o.Retry.Record(t.Context(), []model.Fact{claim}))
	return func(status int) {
		row.Kind, row.ErrandID, row.Status, row.Outcome, row.Promised = call.KindRetry, claim.ClaimID, status, call.OutcomeOf(status), false
		f.receive(t, row)
	}
}

func (f fixture) results(t *testing.T, id uuid.UUID) map[uuid.UUID]string {
	list, err := f.BulkCalls(as(t, model.Viewer), id, "", wire.Page{})
	require.NoError(t, err)
	results := map[uuid.UUID]string{}
	for _, c := range list.Items {
		results[c.ID] = c.Result
	}
	return results
}

func TestStartSendsWhatThePreviewSaid(t *testing.T) {
	t.Parallel()
	f, ctx, at := newFixture(t), as(t, model.Operator), time.Now().Add(-time.Minute)
	unsafe, plain, worsens, lands, underWay := attempt(at, 500), attempt(at, 503), promised(at), promised(at), promised(at)
	f.receive(t, unsafe, plain, worsens, lands, underWay)
	answerUnderWay := f.send(t, underWay)
	filter := wire.CallFilter{API: "crm", States: []call.State{call.Failed, call.Retrying}}
	preview, err := f.StartBulk(ctx, wire.BulkRequest{CallFilter: filter, DryRun: true})
	require.NoError(t, err)
	require.Equal(t, wire.BulkCounts{Queued: 3, Skipped: 2, Unsafe: 1}, preview.BulkCounts)
	require.Equal(t, wire.BulkCounts{Queued: 4, Skipped: 1}, *preview.IfAllowed)

	f.send(t, worsens)(500)
	f.send(t, lands)(200)
	answerUnderWay(503)
	f.insert(t, attempt(at, 503)) // it spent a while in a spool

	start := wire.BulkRequest{Preview: &preview.ID, AllowDuplicate: new(true)}
	requireCode(t, wire.CodeForbidden, second(f.StartBulk(as(t, model.Viewer), start)))
	var clicks sync.WaitGroup
	for _, collector := range []*Service{f.Service, f.Service, New(f.o)} {
		clicks.Go(func() {
			started, err := collector.StartBulk(ctx, start)
			assert.NoError(t, err)
			assert.Equal(t, preview.ID, started.ID)
		})
	}
	clicks.Wait()
	require.NoError(t, f.pass(ctx))
	require.Equal(t, map[uuid.UUID]string{
		unsafe.ID: "queued", plain.ID: "queued", worsens.ID: "unsafe", lands.ID: "skipped", underWay.ID: "skipped",
	}, f.results(t, preview.ID))
	require.EqualValues(t, 1, f.count(t, "facts WHERE kind = 'request' AND allow_duplicate"))

	f.send(t, unsafe)(200)
	f.send(t, plain)(503)
	for range 2 {
		require.NoError(t, f.pass(ctx))
	}
	again, err := f.StartBulk(ctx, start)
	require.NoError(t, err)
	require.Equal(t, wire.BulkDone, again.State)
	require.NoError(t, f.pass(ctx))
	require.EqualValues(t, 2, f.count(t, "facts WHERE kind = 'request'"))

	require.Equal(t, model.ResultFailed, f.entry(t, preview.ID).Result)
	for id, want := range map[uuid.UUID]string{unsafe.ID: "delivered: This call was delivered, status 200.", plain.ID: "failed: This call was not delivered, status 503."} {
		log, err := f.Audit(ctx, model.AuditFilter{Target: id.String()}, wire.Page{})
		require.NoError(t, err)
		require.Len(t, log.Items, 1)
		require.Equal(t, want, string(log.Items[0].Result)+": "+log.Items[0].Detail)
	}
	listed, err := f.Calls(ctx, wire.CallFilter{Bulk: preview.ID.String()}, wire.Page{})
	require.NoError(t, err)
	require.Len(t, listed.Items, 5)
}

func TestLeaveToDuplicateCoversNoLaterDoubt(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), as(t, model.Operator)
	row := promised(time.Now().Add(-time.Minute))
	f.receive(t, row)
	bulk, err := f.StartBulk(ctx, wire.BulkRequest{CallFilter: wire.CallFilter{States: []call.State{call.Retrying}}, AllowDuplicate: new(true)})
	require.NoError(t, err)
	f.send(t, row)(500)
	require.NoError(t, f.pass(ctx))
	require.Equal(t, "unsafe", f.results(t, bulk.ID)[row.ID])
}

func TestAPreviewIsStartedAsItIsOrNotAtAll(t *testing.T) {
	t.Parallel()
	f, ctx, hourAgo := newFixture(t), as(t, model.Operator), time.Now().Add(-time.Hour)
	f.insert(t, attempt(time.Now().Add(-time.Minute), 500))
	preview, err := f.StartBulk(ctx, wire.BulkRequest{CallFilter: wire.CallFilter{API: "crm", Since: hourAgo}, AllowDuplicate: new(true), DryRun: true})
	require.NoError(t, err)
	old := model.Bulk{ID: call.NewID(), Kind: model.KindRetry, CreatedAt: hourAgo, UpdatedAt: hourAgo, ShownAt: hourAgo}
	require.NoError(t, f.o.Admin.PutPreview(ctx, old, nil))

	requireCode(t, wire.CodeConflict, second(f.StartBulk(ctx, wire.BulkRequest{Preview: &old.ID})))
	requireCode(t, wire.CodeNotFound, second(f.StartBulk(ctx, wire.BulkRequest{Preview: new(uuid.Nil)})))
	for _, r := range []wire.BulkRequest{
		{Kind: model.KindCancel}, {DryRun: true}, {CallFilter: wire.CallFilter{API: "mail"}}, {CallFilter: wire.CallFilter{API: " "}},
		{CallFilter: wire.CallFilter{Since: time.Now()}},
	} {
		r.Preview = &preview.ID
		requireCode(t, wire.CodeInvalid, second(f.StartBulk(ctx, r)))
	}
	require.Zero(t, f.count(t, "bulk_calls"))

	started, err := f.StartBulk(ctx, wire.BulkRequest{Preview: &preview.ID, CallFilter: wire.CallFilter{API: "crm", Since: time.Now().Add(-time.Hour)}})
	require.NoError(t, err)
	require.True(t, started.AllowDuplicate)
}

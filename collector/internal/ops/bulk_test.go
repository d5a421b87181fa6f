package ops

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestBulkRetryFeedsAWindowAndStops(t *testing.T) {
	t.Parallel()
	f, ctx, start := newFixture(t), as(t, model.Operator), time.Now().Add(-time.Minute)
	const perQueue = 4000
	var rows []model.Row
	for i := range perQueue + 100 {
		rows = append(rows, attempt(start.Add(time.Duration(i)*time.Millisecond), 503))
	}
	mail := attempt(time.Now().Add(-time.Second), 503)
	mail.API = "mail"
	f.insert(t, append(rows, mail)...)

	preview, err := f.StartBulk(ctx, wire.BulkRequest{DryRun: true})
	require.NoError(t, err)
	require.EqualValues(t, len(rows)+1, preview.Matched)
	require.Equal(t, preview.Matched, preview.Queued)
	require.True(t, preview.Estimated)

	bulk, err := f.StartBulk(ctx, wire.BulkRequest{})
	require.NoError(t, err)
	require.Equal(t, preview.Matched, bulk.Matched)
	require.NoError(t, f.pass(ctx))
	require.EqualValues(t, perQueue, f.count(t, "calls WHERE state = 'retrying' AND api = 'crm'"))
	require.EqualValues(t, 1, f.count(t, "calls WHERE state = 'retrying' AND api = 'mail'"), "one full queue does not hold up another")

	bulk, err = f.StopBulk(ctx, bulk.ID, "wrong window")
	require.NoError(t, err)
	require.Equal(t, wire.BulkStopped, bulk.State)
	require.Zero(t, f.count(t, "calls WHERE state != 'failed'"))
	for range 2 {
		require.NoError(t, f.pass(ctx))
	}
	entry := f.entry(t, bulk.ID)
	require.Equal(t, model.ResultStopped, entry.Result)
	require.Equal(t, "4101 matched: 0 delivered, 0 failed, 0 skipped, 4101 not sent", entry.Detail)

	require.NoError(t, f.o.Admin.RetainAudit(ctx, time.Now().Add(time.Hour)))
	require.Zero(t, f.count(t, "bulk_retry_calls"))
}

func TestBulkRetryResumesAndLeavesSomeAlone(t *testing.T) {
	t.Parallel()
	f, ctx, at := newFixture(t), as(t, model.Operator), time.Now().Add(-time.Minute)
	plain, handedOver, cancelled := attempt(at, 503), attempt(at, 503), attempt(at, 503)
	unsafe, unsealed := attempt(at, 500), attempt(at, 503)
	unsealed.Sealed = nil
	f.insert(t, plain, handedOver, cancelled, unsafe, unsealed, attempt(at, 200), attempt(at.Add(-time.Hour), 503))
	request := wire.BulkRequest{CallFilter: wire.CallFilter{API: "crm", Since: at.Add(-time.Second)}, DryRun: true}

	preview, err := f.StartBulk(ctx, request)
	require.NoError(t, err)
	require.Equal(t, wire.BulkCounts{Queued: 3, Skipped: 2, Unsafe: 1, NotSealed: 1}, preview.BulkCounts)
	require.Zero(t, f.count(t, "facts"))

	request.DryRun = false
	bulk, err := f.StartBulk(ctx, request)
	require.NoError(t, err)
	// A runner hands one call over and dies before it notes that; then someone cancels another.
	require.NoError(t, second(f.o.Retry.Request(ctx, []uuid.UUID{handedOver.ID}, lifecycle.Ask{ID: bulk.ID})))
	require.NoError(t, second(f.Cancel(ctx, cancelled.ID, wire.Action{})))

	require.NoError(t, f.pass(ctx))
	bulks, err := f.Bulks(ctx, wire.Page{})
	require.NoError(t, err)
	require.Len(t, bulks.Items, 1)
	require.Equal(t, wire.BulkCounts{Queued: 2, Skipped: 3, Unsafe: 1, NotSealed: 1}, bulks.Items[0].BulkCounts)
	require.EqualValues(t, 2, f.count(t, "facts WHERE kind = 'request'"))

	for id, entries := range map[uuid.UUID]int{plain.ID: 1, unsafe.ID: 0} {
		detail, err := f.Call(ctx, id)
		require.NoError(t, err)
		require.Len(t, detail.Audit, entries)
	}
	require.NoError(t, f.o.Admin.RetainAudit(ctx, time.Now().Add(time.Hour)))
	require.EqualValues(t, 5, f.count(t, "bulk_retry_calls"), "retention spares a running bulk retry")
}

func TestAnUnreadableFilterHoldsUpNoBulkRetry(t *testing.T) {
	t.Parallel()
	f, ctx, now := newFixture(t), as(t, model.Operator), time.Now()
	f.insert(t, attempt(now.Add(-time.Minute), 503))
	for _, filter := range []wire.CallFilter{{API: "mail", Until: now.AddDate(8000, 0, 0)}, {API: "mail", Reason: "of_a_later_release"}} {
		require.NoError(t, f.o.Admin.PutBulk(ctx, model.Bulk{Kind: model.KindRetry, ID: call.NewID(), CreatedAt: now, UpdatedAt: now, Filter: filter.Values().Encode()}))
	}
	require.NoError(t, second(f.StartBulk(ctx, wire.BulkRequest{})))
	require.NoError(t, f.pass(ctx))
	require.EqualValues(t, 1, f.count(t, "calls WHERE state = 'retrying'"))
	bulks, err := f.Bulks(ctx, wire.Page{})
	require.NoError(t, err)
	require.Len(t, bulks.Items, 3)
	require.Equal(t, "mail", bulks.Items[2].Filter.API)
}

func TestABulkRetryCanBeAnsweredWhateverOffsetItWasGiven(t *testing.T) {
	t.Parallel()
	var request wire.BulkRequest
	require.NoError(t, json.Unmarshal([]byte(`{"since":"2026-01-01T00:00:00+24:00"}`), &request))
	bulk, err := newFixture(t).StartBulk(as(t, model.Operator), request)
	require.NoError(t, err)
	require.NoError(t, second(json.Marshal(bulk)))
}

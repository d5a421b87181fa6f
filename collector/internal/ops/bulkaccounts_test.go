package ops

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func TestOneAccountsCallsDoNotHoldUpABulkRetry(t *testing.T) {
	t.Parallel()
	f, ctx, start := newFixture(t), as(t, model.Operator), time.Now().Add(-time.Minute)
	f.o.Policy.Current().API("crm").PartitionBy = []policy.Selector{"header:Shop"}
	now := time.Now()
	f.o.Retry.Clock = func() time.Time { return now }
	var rows []model.Row
	for i := range 4001 {
		rows = append(rows, attempt(start.Add(time.Duration(i)*time.Millisecond), 503))
		rows[i].Partition = "dead"
	}
	rows[4000].Partition = "well"
	f.insert(t, rows...)
	bulk, err := f.StartBulk(ctx, wire.BulkRequest{})
	require.NoError(t, err)

	for _, wait := range []time.Duration{0, time.Minute} {
		require.Zero(t, f.count(t, "calls WHERE state = 'retrying' AND partition = 'well'"))
		now = now.Add(wait)
		require.NoError(t, f.pass(ctx))
	}
	require.EqualValues(t, len(rows), f.count(t, "calls WHERE state = 'retrying'"))

	_, err = f.StopBulk(ctx, bulk.ID, "")
	require.NoError(t, err)
	for range 4 {
		require.NoError(t, f.pass(ctx))
	}
	require.Zero(t, f.count(t, "calls WHERE state != 'failed'"), "a stop reaches the calls that were passed")
	require.Equal(t, "4001 matched: 0 delivered, 0 failed, 0 skipped, 4001 not sent", f.entry(t, bulk.ID).Detail)
}

func TestABulkRetryGivesAnUnsafeCallNoHeadStart(t *testing.T) {
	t.Parallel()
	f, ctx, at := newFixture(t), as(t, model.Operator), time.Now().Add(-time.Minute)
	epoch, err := f.o.Retry.Marks.Tend(ctx, order.State{})
	require.NoError(t, err)
	require.NoError(t, second(f.o.Retry.Marks.DeclareWhole(ctx, epoch)))
	rows := []model.Row{attempt(at, 503), attempt(at.Add(time.Second), 500)}
	for i := range rows {
		rows[i].OrderKey, rows[i].Place = call.Hash{1}, call.PlaceAt(rows[i].Start)
	}
	f.insert(t, rows...)
	preview, err := f.StartBulk(ctx, wire.BulkRequest{DryRun: true, AllowDuplicate: new(true)})
	require.NoError(t, err)
	_, err = f.StartBulk(ctx, wire.BulkRequest{Preview: &preview.ID, AllowDuplicate: new(true)})
	require.NoError(t, err)
	require.NoError(t, f.pass(ctx))
	require.EqualValues(t, 2, f.count(t, "calls WHERE state = 'retrying'"))
	require.EqualValues(t, 1, f.count(t, "chains FINAL WHERE has_turn"))
	require.EqualValues(t, 1, f.count(t, "chains FINAL WHERE has_turn AND id = '"+rows[0].ID.String()+"'"))
}

package breakers

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func partitionedWorld(t *testing.T, partition call.Partition) *world {
	w := newWorld(t)
	w.api.PartitionBy, w.name = []policy.Selector{"host"}, breaker.PartitionName("crm", partition)
	return w
}

func (w *world) storedAsOpen(want int) {
	w.t.Helper()
	eventually(w.t, func() bool {
		open, err := w.store.OpenPartitions(w.t.Context(), time.Now().Add(time.Minute))
		return err == nil && len(open) == want
	})
}

func TestAnOpenPartitionHoldsItsOwnRetriesOnly(t *testing.T) {
	w := partitionedWorld(t, "dead")
	var notices atomic.Int64
	b, _ := w.collector(func() { notices.Add(1) })
	eventually(t, func() bool { return notices.Load() > 0 })
	before := notices.Load()
	w.trip()
	eventually(t, func() bool { return notices.Load() > before && len(b.Partitions("crm")) == 1 })

	hold := b.HoldPartition(w.api, "dead")
	require.Equal(t, map[call.Partition]PartitionHold{"dead": {Reason: call.ReasonBreakerOpen, Until: hold.Until}}, b.HeldPartitions(w.api))
	require.WithinDuration(t, b.PartitionStatus("crm", "dead").Since.Add(w.api.Breaker.Cooldown), hold.Until, 10*time.Second)
	require.Zero(t, b.HoldPartition(w.api, ""))
	require.Equal(t, breaker.Closed, b.Status("crm").State)

	w.storedAsOpen(1)
	w.history()
	percents, err := w.store.RecentOpenPercent(t.Context())
	require.NoError(t, err)
	require.Zero(t, percents["crm"])

	w.ask()
	eventually(t, func() bool { return b.HoldPartition(w.api, "dead").Trial })
	w.pass()
	eventually(t, func() bool { return len(b.Partitions("crm")) == 0 })
	w.storedAsOpen(0)
}

func TestAPartitionsOverrideOutlivesAnEmptiedRedis(t *testing.T) {
	w := partitionedWorld(t, "dead")
	b, stop := w.collector()
	w.trip()
	w.storedAsOpen(1)
	require.NoError(t, b.OverridePartition(t.Context(), "crm", "", "open", time.Hour, "ann"))
	require.Equal(t, call.ReasonForcedOpen, b.HoldPartition(w.api, "").Reason)
	require.False(t, b.Status("crm").Forced)
	stop()

	require.NoError(t, w.redis.FlushAll(t.Context()).Err())
	b, _ = w.collector()
	eventually(t, func() bool {
		board, _, err := breaker.NewConn(w.redis).Sync(t.Context(), breaker.Report{})
		return err == nil && board.Overrides[breaker.PartitionName("crm", "")].Active(board.At)
	})
	w.storedAsOpen(1) // the forced one, and no longer the other
	require.NoError(t, b.OverridePartition(t.Context(), "crm", "", Auto, 0, "ann"))
	require.Empty(t, b.Partitions("crm"))
	w.history()
}

func TestAnOpenPartitionThatNobodyCallsIsForgotten(t *testing.T) {
	w := partitionedWorld(t, "gone")
	w.trip()
	conn := breaker.NewConn(w.redis)
	left := func(later breaker.Millis) int {
		board, _, err := conn.Sync(t.Context(), breaker.Report{})
		require.NoError(t, err)
		then := *board
		then.At += later
		require.NoError(t, forgetIdle(t.Context(), conn, w.policy, &then))
		return len(board.Partitions.All())
	}
	require.Equal(t, 1, left(breaker.PartitionIdle))
	require.Zero(t, left(2*breaker.PartitionIdle))
}

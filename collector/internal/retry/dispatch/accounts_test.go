package dispatch_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// accounts is a site whose one API has partitions, and a rate.
type accounts struct {
	*site
	owners sync.Map // the partition of each call
}

func newAccounts(t *testing.T, answer func(context.Context, call.Partition) call.Record, redisArgs ...string) *accounts {
	t.Parallel()
	a := &accounts{}
	a.site = newSite(t, crm, "rate: 5000}, partition_by: ['header:Shop'], health: {interval: 0", func(ctx context.Context, retry *control.Retry) call.Record {
		partition, _ := a.owners.Load(uuid.UUID(retry.GetCallId()))
		return answer(ctx, partition.(call.Partition))
	}, redisArgs...)
	return a
}

func (a *accounts) owed(partition call.Partition, n int) []model.Row {
	rows := owed("crm", n)
	for i := range rows {
		rows[i].Partition = partition
		a.owners.Store(rows[i].ID, partition)
	}
	return rows
}

func (a *accounts) owedToMany(partitions, each int) (rows []model.Row) {
	for i := range partitions {
		rows = append(rows, a.owed(call.Partition(fmt.Sprintf(`shop '%d'\`, i)), each)...)
	}
	return rows
}

func TestABacklogRefilledFromTheLedgerDelaysNoOtherAccount(t *testing.T) {
	const large = 4500
	var sent, lastSmall atomic.Int64
	a := newAccounts(t, func(_ context.Context, partition call.Partition) call.Record {
		if n := sent.Add(1); partition != "large" {
			lastSmall.Store(n)
		}
		return retrytest.Status(200)
	})
	a.Receive(append(a.owed("large", large), a.owedToMany(20, 3)...)...)
	require.NoError(t, a.Redis.FlushAll(t.Context()).Err())
	a.start()
	a.await(large+60, "state = 'success' AND retry_count = 1")
	require.Less(t, lastSmall.Load(), int64(500), "though they are the youngest")
}

func TestManyLongLinesAreAllFed(t *testing.T) {
	a := newAccounts(t, func(context.Context, call.Partition) call.Record { return retrytest.Status(200) })
	require.NoError(t, a.Redis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	for range 4 { // the lanes shrink
		require.NoError(t, a.Schedule.Tend(t.Context()))
	}
	require.Less(t, a.Schedule.LaneSizeAmong(200), 20)
	a.Receive(a.owedToMany(200, 20)...)
	a.start()
	a.await(4000, "state = 'success' AND retry_count = 1")
}

func TestAnAPIThatHangsIsNotHandedAHandfulForEachAccount(t *testing.T) {
	for _, eviction := range []string{"noeviction", "allkeys-lru"} {
		t.Run(eviction, func(t *testing.T) {
			a := newAccounts(t, func(context.Context, call.Partition) call.Record {
				return call.Record{Outcome: call.Unknown, Cause: call.CauseTimeout}
			}, "--maxmemory-policy", eviction, "--maxmemory", "1")
			a.Receive(a.owedToMany(300, 2)...)
			a.start()
			a.await(1, "reason = 'unanswered' AND id = (SELECT id FROM calls WHERE state = 'retrying' AND partition NOT IN (SELECT partition FROM calls WHERE state = 'failed') LIMIT 1)")
			require.LessOrEqual(t, len(a.handedTo("crm")), 2*schedule.Opening)
		})
	}
}

func TestEachHoldStopsItsOwnAccountAndSaysSo(t *testing.T) {
	var paused atomic.Bool
	paused.Store(true)
	a := newAccounts(t, func(ctx context.Context, partition call.Partition) call.Record {
		record := retrytest.Status(200)
		switch partition {
		case "throttled":
			record = retrytest.Status(429)
			record.RetryAfter = time.Hour
		case "expired":
			record = retrytest.Status(401)
		case "hanging":
			<-ctx.Done()
		}
		return record
	})
	a.dispatcher.AddPartitionGate(dispatch.PartitionGate{
		Held: func(string) []call.Partition { return []call.Partition{"paused"} },
		Hold: func(_ *policy.API, partition call.Partition) (hold dispatch.Hold) {
			if partition == "paused" && paused.Load() {
				hold.Reason = call.ReasonPaused
			}
			return hold
		},
	})
	spent := a.owed("spent", 1)
	spent[0].Promised, spent[0].Status, spent[0].Outcome, spent[0].RetryAfter = false, 200, call.Delivered, time.Hour
	a.Receive(spent...)
	var rows []model.Row
	for _, partition := range []call.Partition{"throttled", "expired", "hanging", "paused", "spent", "healthy"} {
		rows = append(rows, a.owed(partition, 20)...)
	}
	a.Receive(rows...)
	a.start()
	a.await(20, "partition = 'healthy' AND state = 'success'")
	a.await(20, "partition = 'throttled' AND reason = 'retry_after'")
	a.await(20, "partition = 'expired' AND reason = 'unauthorized'")
	a.await(20, "partition = 'spent' AND reason = 'retry_after' AND retry_count = 0")
	a.await(20, "partition = 'paused' AND reason = 'paused' AND retry_count = 0")
	require.LessOrEqual(t, len(a.handedTo("crm")), 40+2*schedule.Handful)

	paused.Store(false)
	a.await(20, "partition = 'paused' AND state = 'success'")
}

func TestCallsThatEndUnsentTakeFewRounds(t *testing.T) {
	const calls = 1500
	a := newAccounts(t, func(context.Context, call.Partition) call.Record { return retrytest.Status(200) })
	rows := a.owed("shop", calls)
	for i := range rows {
		rows[i].Method, rows[i].Identity.Resource = "PUT", call.Hash(uuid.New())
		newer := a.owed("shop", 1)[0]
		newer.Method, newer.Identity, newer.Promised, newer.Outcome = "PUT", rows[i].Identity, false, call.Delivered
		newer.Start = newer.Start.Add(time.Minute)
		rows = append(rows, newer)
	}
	a.Receive(rows...)
	a.start()
	a.await(calls, "reason = 'superseded'")
	rounds, err := strconv.Atoi(a.Value("SELECT toString(uniqExact(at)) FROM facts WHERE kind = 'end'"))
	require.NoError(t, err)
	require.Less(t, rounds, 40)
}

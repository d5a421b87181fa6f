package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

func account(i int) model.Line { return lineOf("shop", call.Partition(fmt.Sprintf("acct %06d", i))) }

// fill gives each of the accounts from first up to last so many calls.
func (r *rig) fill(first, last, each int, due time.Time) (lines []model.Line) {
	var entries []Entry
	for i := first; i < last; i++ {
		lines = append(lines, account(i))
		for range each {
			entries = append(entries, Entry{Line: account(i), Lane: OrdinaryLane, ID: call.NewID(), Due: due})
		}
	}
	require.NoError(r.t, r.write(r.t.Context(), entries, true))
	return lines
}

// round leases all that the queue offers, as a dispatcher would.
func (r *rig) round() map[model.Line][]uuid.UUID {
	draws := []Draw{{Queue: shop.Queue, Room: 1000, Kept: 32, Rate: r.rate}}
	offers, err := r.Offers(r.t.Context(), draws, r.terms())
	require.NoError(r.t, err)
	draws[0].Parts = offers[0].Parts
	lots, err := r.Lease(r.t.Context(), draws, r.terms())
	require.NoError(r.t, err)
	leased := map[model.Line][]uuid.UUID{}
	for _, lot := range lots[0] {
		leased[lineOf("shop", lot.Partition)] = lot.IDs
	}
	return leased
}

func (r *rig) commands() (n int) {
	for name, stats := range r.redis.(*redis.Client).InfoMap(r.t.Context(), "commandstats").Val()["Commandstats"] {
		calls, err := strconv.Atoi(strings.TrimPrefix(strings.Split(stats, ",")[0], "calls="))
		require.NoError(r.t, err, name)
		n += calls
	}
	return n
}

func TestEveryPartitionHasATurnBeforeAnyHasASecond(t *testing.T) {
	r := emptyRig(t)
	r.fill(0, 300, 8, time.UnixMilli(1))
	turns := map[model.Line]int{}
	for len(turns) < 300 {
		leased := r.round()
		for line, ids := range leased {
			turns[line]++
			r.tell(line, ids, Answered, 0)
		}
		for line := range leased {
			require.True(t, turns[line] == 1 || len(turns) == 300, line)
		}
	}
}

func TestARoundCostsNothingForPartitionsThatAreHeldOrNotDue(t *testing.T) {
	r := emptyRig(t)
	cost := func(i int) int {
		r.fill(i, i+1, 1, time.UnixMilli(1))
		before := r.commands()
		require.Len(t, r.round(), 1)
		return r.commands() - before
	}
	cost(0) // loads the scripts
	alone := cost(1)

	r.fill(1000, 11000, 1, time.Now().Add(time.Hour))
	require.NoError(t, r.Park(t.Context(), r.fill(20000, 30000, 1, time.UnixMilli(1))))
	for _, line := range r.fill(40000, 40200, 1, time.UnixMilli(1)) {
		r.Report(t.Context(), map[model.Account]News{line.Account(): {RetryAfter: time.Hour}})
	}
	require.Empty(t, r.round(), "it finds the last of them held")
	require.LessOrEqual(t, cost(2), alone)

	require.NoError(t, r.Unpark(t.Context(), []model.Line{account(25000)}))
	require.Contains(t, r.round(), account(25000))
}

func TestAnAPIThatHangsForEveryoneIsHandedFewAndThenRests(t *testing.T) {
	r := emptyRig(t)
	r.fill(0, 1000, 8, time.UnixMilli(1))
	leased := r.round()
	require.Len(t, leased, Opening)
	require.Empty(t, r.round())
	for line, ids := range leased {
		r.tell(line, ids, Stranded, time.Minute)
	}
	leased = r.round()
	require.Len(t, leased, 1)
	for line, ids := range leased {
		r.tell(line, ids, Stranded, 0)
	}
	require.NoError(t, r.redis.HSet(t.Context(), paceKey("crm"), "rest_until", inAnHour()).Err())
	require.True(t, r.holds().Resting)
	require.Empty(t, r.round())

	asked := r.put(account(999), UrgentLane, 1)
	require.Equal(t, asked, r.round()[account(999)])
	r.NoteLiveWrite(account(500).Account())
	require.NoError(t, r.Tend(t.Context()))
	require.Greater(t, len(r.round()), Opening/2)
}

func TestAPartitionThatHangsLeavesRoomForTheOthers(t *testing.T) {
	r := newRig(t)
	r.put(shop, OrdinaryLane, 1000)
	r.set("window", 5000, "busy_at", inAnHour())
	require.Len(t, r.round()[shop], 1000-32, "of the agents' room")
	require.NoError(t, r.redis.HSet(t.Context(), paceKey("crm"), "latency", 100, "answered_at", 1, "first_at", 1).Err())
	r.fill(0, 1, 1, time.UnixMilli(1))
	leased := r.round()
	require.Len(t, leased, 1)
	require.Contains(t, leased, account(0))
}

func TestALandingWakesAPartitionWhoseWindowWasFull(t *testing.T) {
	r := emptyRig(t)
	r.fill(0, 1, 10, time.UnixMilli(1))
	r.tell(account(0), r.round()[account(0)], Answered, 0)
	require.Len(t, r.round()[account(0)], Handful)
}

func TestManyPartitionsShareTheRoomAndLeaveNothingBehind(t *testing.T) {
	r := emptyRig(t)
	r.fill(0, 10000, 1, time.UnixMilli(1))
	r.put(account(0), OrdinaryLane, 100)
	stocks, err := r.Survey(t.Context(), []model.Line{account(0)}, time.Now())
	require.NoError(t, err)
	require.Equal(t, leastShare, stocks[account(0)].Entries)

	require.NoError(t, r.redis.FlushAll(t.Context()).Err())
	r.fill(0, 20, 1, time.UnixMilli(1))
	for line, ids := range r.round() {
		r.tell(line, ids, Answered, 0)
		r.Put(t.Context(), []Entry{{Line: line, ID: ids[0], Ended: true}})
	}
	require.NoError(t, r.UnlistEmpty(t.Context(), []model.Queue{shop.Queue}))
	for _, key := range r.redis.Keys(t.Context(), "*").Val() {
		require.Positive(t, r.redis.TTL(t.Context(), key).Val(), key)
	}
}

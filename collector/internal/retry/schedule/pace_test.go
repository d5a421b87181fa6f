package schedule

import (
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/redisconn"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

var shop, billing = lineOf("shop", ""), lineOf("billing", "")

func lineOf(workload string, partition call.Partition) model.Line {
	return model.Line{Queue: model.Queue{API: "crm", Workload: workload}, Partition: partition}
}

// rig moves the pace's times by hand, so that no assertion rests on the wall clock.
type rig struct {
	*Schedule
	t    *testing.T
	rate float64
}

func emptyRig(t *testing.T) *rig {
	t.Parallel()
	client, err := redisconn.Open(testenv.Redis(t).URL, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return &rig{Schedule: New(client), t: t}
}

func newRig(t *testing.T) *rig {
	r := emptyRig(t)
	r.put(shop, OrdinaryLane, 1000)
	return r
}

func (r *rig) put(line model.Line, lane Lane, n int) (ids []uuid.UUID) {
	var entries []Entry
	for i := range n {
		ids = append(ids, call.NewID())
		entries = append(entries, Entry{Line: line, Lane: lane, ID: ids[i], Due: time.UnixMilli(1)})
	}
	require.NoError(r.t, r.write(r.t.Context(), entries, false))
	return ids
}

// set changes the pace of the empty partition, and that of the API, whose window it keeps out of the way.
func (r *rig) set(fields ...any) {
	require.NoError(r.t, r.redis.HSet(r.t.Context(), apiKey("crm", "pace:"), fields...).Err())
	require.NoError(r.t, r.redis.HSet(r.t.Context(), paceKey("crm"), append(fields, "window", 10000)...).Err())
}

func (r *rig) terms() Terms {
	return Terms{Now: time.Now(), Burst: time.Second / 2, Life: time.Hour, Looks: 256}
}

// lease stands the calls' ids in for their claims'.
func (r *rig) lease(line model.Line) []uuid.UUID {
	lots, err := r.Lease(r.t.Context(), []Draw{{Queue: line.Queue, Room: 1000, Rate: r.rate, Parts: []Part{{line.Partition, 1000}}}}, r.terms())
	require.NoError(r.t, err)
	if len(lots[0]) == 0 {
		return nil
	}
	return lots[0][0].IDs
}

func (r *rig) tell(line model.Line, ids []uuid.UUID, sign Sign, age time.Duration) {
	var news News
	for _, id := range ids {
		news.Landings = append(news.Landings, Landing{ClaimID: id, Sign: sign, Age: age})
	}
	require.NoError(r.t, r.report(r.t.Context(), map[model.Account]News{line.Account(): news}))
}

// land keeps the API from counting as idle or overdue, however long the test takes over its next step.
func (r *rig) land(ids []uuid.UUID, sign Sign, age time.Duration) {
	r.tell(shop, ids, sign, age)
	r.set("busy_at", inAnHour(), "answered_at", inAnHour())
}

// replace ends calls, and adds as many.
func (r *rig) replace(ids []uuid.UUID) {
	var entries []Entry
	for _, id := range ids {
		entries = append(entries, Entry{Line: shop, ID: id, Ended: true})
	}
	require.NoError(r.t, r.write(r.t.Context(), entries, false))
	r.put(shop, OrdinaryLane, len(ids))
}

func (r *rig) holds() Holds {
	holds, err := r.Holds(r.t.Context(), []string{"crm"})
	require.NoError(r.t, err)
	return holds["crm"]
}

func inAnHour() int64 { return time.Now().Add(time.Hour).UnixMilli() }

func TestTheWindowGrowsWithAnswersAndCollapsesOnFailuresOrARest(t *testing.T) {
	r := newRig(t)
	var sizes []int
	for _, sign := range []Sign{Answered, Answered, Answered, Answered, Refused, Answered, Answered} {
		flying := r.lease(shop)
		sizes = append(sizes, len(flying))
		r.land(flying, sign, 0)
	}
	require.Equal(t, []int{1, 4, 8, 16, 32, 4, 8}, sizes)
	r.set("busy_at", 0)
	require.Len(t, r.lease(shop), 1)
}

func TestAnAPIThatFailsNowAndThenStillEarnsAWindow(t *testing.T) {
	r := newRig(t)
	r.set("window", 20, "busy_at", inAnHour())
	flying := r.lease(shop)
	r.land(flying[:17], Answered, 0)
	r.land(flying[17:], Refused, 0)
	require.Len(t, r.lease(shop), 31)
}

func TestATrickleEarnsNoWindow(t *testing.T) {
	r := newRig(t)
	for range 100 {
		r.land(r.put(billing, OrdinaryLane, 1), Answered, 0)
	}
	require.Len(t, r.lease(shop), Handful)
}

func TestAHangingAPIIsHandedTenAndThenRestsForADay(t *testing.T) {
	r := newRig(t)
	flying := r.lease(shop)
	r.set("first_at", 0)
	flying = append(flying, r.lease(shop)...)
	require.Len(t, flying, Handful)
	require.Empty(t, r.lease(shop))
	r.land(flying, Stranded, time.Minute)

	handed := len(flying)
	for time.Until(r.holds().Partitions[""].Until) <= 23*time.Hour {
		require.NoError(t, r.redis.ZAdd(t.Context(), apiKey("crm", "resting"), redis.Z{Score: float64(time.Now().UnixMilli() - 1), Member: ""}).Err())
		r.set("first_at", 0)
		flying = r.lease(shop)
		require.Len(t, flying, 1)
		r.land(flying, Stranded, 0)
		handed++
	}
	require.Equal(t, 10, handed)
	require.Empty(t, r.lease(shop))

	asked := r.put(shop, UrgentLane, 1)
	require.Equal(t, asked, r.lease(shop))
	r.land(asked, Answered, 0)
	require.Len(t, r.lease(shop), Handful)
}

func TestManyCallsLostTogetherAreOneStrike(t *testing.T) {
	r := newRig(t)
	r.set("window", 100, "busy_at", inAnHour())
	r.land(r.lease(shop), Stranded, time.Minute)
	require.Len(t, r.lease(shop), 1)
}

func TestARetryAfterIsBounded(t *testing.T) {
	r := newRig(t)
	r.Report(t.Context(), map[model.Account]News{shop.Account(): {RetryAfter: 1000 * time.Hour}})
	require.Empty(t, r.lease(shop))
	require.LessOrEqual(t, r.holds().Partitions[""].Until.UnixMilli(), inAnHour())
}

func TestTheRateIsSharedAndRampsUpAndASlowBatchIsNoRest(t *testing.T) {
	r := newRig(t)
	r.put(billing, OrdinaryLane, 200)
	r.rate = 100
	r.set("window", 1000, "busy_at", inAnHour())
	flying := r.lease(shop)
	require.Len(t, flying, 6, "one, and half a second at a tenth of the rate")
	r.set("at", inAnHour(), "tokens", 0)
	require.Empty(t, r.lease(billing), "another workload draws on the same bucket")

	r.set("at", 0, "busy_at", 0, "ramp_from", 0)
	require.Len(t, r.lease(billing), 51, "one, and half a second at the full rate")
}

func TestWhatIsNotSentSpendsNoRate(t *testing.T) {
	r := newRig(t)
	r.rate = 0.001
	leased := r.lease(shop)
	require.NoError(t, r.Depart(t.Context(), []Departure{{Account: shop.Account(), Leased: leased}}, time.Hour))
	declined := r.lease(shop)
	require.Len(t, declined, 1)
	r.land(declined, Unsent, 0)
	r.land(r.lease(shop), Answered, 0)
	r.land(declined, Unsent, 0) // reported again
	require.Empty(t, r.lease(shop))
}

func TestCallsThatWaitForCredentialsGetWhatTheOthersLeave(t *testing.T) {
	r := newRig(t)
	waiting, others := r.put(billing, LoginLane, 100), r.put(billing, OrdinaryLane, 7)
	r.set("window", 10, "busy_at", inAnHour())
	require.Equal(t, append(others, waiting[:3]...), r.lease(billing))
}

func TestALaneKeepsItsEarliestAndSaysThatItSpilled(t *testing.T) {
	r := newRig(t)
	r.put(shop, OrdinaryLane, largestLane)
	sizes, err := r.Survey(t.Context(), []model.Line{shop}, time.Now())
	require.NoError(t, err)
	require.Equal(t, largestLane, sizes[shop].Entries)
	spilled, err := r.TakeSpilled(t.Context())
	require.NoError(t, err)
	require.Equal(t, []model.Line{shop}, spilled)
}

func TestTheWindowStopsGrowingOnceMoreInFlightOnlyQueues(t *testing.T) {
	r := newRig(t)
	largest := 0
	for range 40 { // the API takes 50 calls a second, however many it is given
		flying := r.lease(shop)
		largest = max(largest, len(flying))
		r.land(flying, Answered, time.Duration(len(flying))*20*time.Millisecond)
		r.replace(flying)
	}
	require.Less(t, largest, 200)
	require.GreaterOrEqual(t, len(r.lease(shop)), 25)
}

func TestAnAPIThatHasBecomeSlowEarnsItsWindowAgain(t *testing.T) {
	r := newRig(t)
	for _, age := range slices.Concat(slices.Repeat([]time.Duration{0}, 3), slices.Repeat([]time.Duration{time.Minute}, 12)) {
		flying := r.lease(shop)
		r.land(flying, Answered, age)
		r.replace(flying)
	}
	require.Greater(t, len(r.lease(shop)), 64)
}

func TestNoMoreIsHandedOutOnceAnswersAreOverdue(t *testing.T) {
	r := newRig(t)
	r.set("window", 50, "busy_at", inAnHour())
	require.Len(t, r.lease(shop), 50)
	r.set("window", 500, "latency", 100, "answered_at", 1, "first_at", 1)
	require.Empty(t, r.lease(shop))
}

func TestCallsThatEndUnsentWidenWhatIsReadAndNotWhatIsSent(t *testing.T) {
	r := newRig(t)
	r.set("busy_at", inAnHour())
	var read []int
	for range 5 {
		lots, err := r.Lease(t.Context(), []Draw{{Queue: shop.Queue, Room: 1000, Spare: 20, Parts: []Part{{"", 1000}}}}, r.terms())
		require.NoError(t, err)
		lot := lots[0][0]
		require.Equal(t, 1, lot.Places)
		read = append(read, len(lot.IDs))
		require.NoError(t, r.Depart(t.Context(), []Departure{{Account: shop.Account(), Leased: lot.IDs, Dropped: len(lot.IDs)}}, time.Hour))
		r.set("busy_at", inAnHour())
	}
	require.Equal(t, []int{1, 3, 7, 15, 21}, read)
}

func TestALimitWithNoRoomHoldsItsOwnPartition(t *testing.T) {
	r, other := newRig(t), lineOf("shop", "other")
	r.put(other, OrdinaryLane, 1)
	require.NoError(t, r.report(t.Context(), map[model.Account]News{shop.Account(): {Limited: time.Hour}}))
	require.Empty(t, r.lease(shop))
	require.Len(t, r.lease(other), 1)
	require.Equal(t, call.ReasonRateLimited, r.holds().Partitions[""].Reason)
}

package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/audit"
	"github.com/outrigger-io/outrigger/collector/internal/maintenance"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// site is a dispatcher and the maintenance loops at work, on real stores and with one agent.
type site struct {
	*retrytest.Rig
	dispatcher *dispatch.Dispatcher
	upkeep     *maintenance.Maintenance

	mu     sync.Mutex
	handed map[string][]time.Time // when each API was given each retry
}

// newSite lists the APIs with default settings but for a short backoff and these keys under retry.
func newSite(t *testing.T, apis []string, retry string, answer retrytest.Answer, redisArgs ...string) *site {
	text := "version: 1\ndefaults: {retry: {mode: fail_and_queue, backoff: {initial: 1ms}, " + retry + "}}\napis:\n"
	for _, api := range apis {
		text += fmt.Sprintf("  - {name: %s, match: ['http://127.0.0.1:1/%[1]s/*']}\n", api)
	}
	p, err := policy.Parse("policy.yaml", []byte(text), nil)
	require.NoError(t, err)
	s, keys := &site{Rig: retrytest.New(t, p, redisArgs...), handed: map[string][]time.Time{}}, retrytest.Keyring(t)
	agents := s.Fleet(keys, func(ctx context.Context, retry *control.Retry) call.Record {
		s.mu.Lock()
		s.handed[retry.GetApi()] = append(s.handed[retry.GetApi()], time.Now())
		s.mu.Unlock()
		return answer(ctx, retry)
	})
	s.dispatcher, err = dispatch.New(dispatch.Options{Engine: s.Engine, Log: s.Log, Fleet: agents, Keyring: keys})
	require.NoError(t, err)
	s.upkeep, err = maintenance.New(maintenance.Options{Engine: s.Engine, Log: s.Log, Redis: s.Redis, Admin: admin.New(s.DB), Audit: audit.New(s.Log, admin.New(s.DB)), Dispatcher: s.dispatcher})
	require.NoError(t, err)
	return s
}

func (s *site) start() {
	s.Go(s.dispatcher.Run)
	s.Go(s.upkeep.Run)
}

func owed(api string, n int) (rows []model.Row) {
	for range n {
		row := retrytest.PromisedRow(call.NewID())
		row.API = api
		rows = append(rows, row)
	}
	return rows
}

func (s *site) handedTo(api string) []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.handed[api])
}

// await waits until so many calls meet a condition on the calls view.
func (s *site) await(n int, condition string) {
	s.T.Helper()
	for deadline := time.Now().Add(4 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		got := s.Value("SELECT toString(count()) FROM calls WHERE " + condition)
		if got == strconv.Itoa(n) {
			return
		}
		require.False(s.T, time.Now().After(deadline), "%s calls, not %d, have %s", got, n, condition)
	}
}

func healthy(context.Context, *control.Retry) call.Record { return retrytest.Status(200) }

var crm = []string{"crm"}

func TestABacklogKeepsToItsRateAndIsSentOnce(t *testing.T) {
	t.Parallel()
	const calls, rate = 300, 100
	s := newSite(t, crm, fmt.Sprint("rate: ", rate), healthy)
	s.Receive(owed("crm", calls)...)
	began := time.Now()
	s.start()
	s.await(calls, "state = 'success'")
	handed := s.handedTo("crm")
	require.Len(t, handed, calls)
	for sent, at := range handed {
		require.LessOrEqual(t, float64(sent), rate*(at.Sub(began).Seconds()+0.5))
	}
}

func TestAHangingAPIIsHandedAHandfulAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	hanging := []string{"a", "b", "c", "d", "e", "f", "large"}
	s := newSite(t, append(hanging, "crm"), "", func(ctx context.Context, retry *control.Retry) call.Record {
		if retry.GetApi() != "crm" {
			<-ctx.Done()
		}
		return retrytest.Status(200)
	})
	large := owed("large", 2)
	large[0].Request.Size, large[1].Request.Size = 16<<20, 16<<20
	s.Receive(large...)
	for _, api := range hanging[:6] {
		s.Receive(owed(api, 600)...)
	}
	s.start()
	require.Eventually(t, func() bool { return len(s.handedTo("f")) >= schedule.Handful && len(s.handedTo("large")) > 0 }, time.Minute, 10*time.Millisecond)
	s.Receive(owed("crm", 200)...)
	s.await(200, "state = 'success'")
	for _, api := range hanging {
		require.LessOrEqual(t, len(s.handedTo(api)), schedule.Handful, api)
	}
}

func TestAnAPIThatTimesOutRestsUntilItTakesALiveWrite(t *testing.T) {
	t.Parallel()
	var recovered atomic.Bool
	s := newSite(t, crm, "", func(context.Context, *control.Retry) call.Record {
		if recovered.Load() {
			return retrytest.Status(200)
		}
		return call.Record{Outcome: call.Unknown, Cause: call.CauseTimeout}
	})
	s.Receive(owed("crm", 100)...)
	s.start()
	s.await(1, "reason = 'unanswered' AND id = (SELECT id FROM calls WHERE state = 'retrying' LIMIT 1)")
	recovered.Store(true)
	live := retrytest.PromisedRow(call.NewID())
	live.Promised, live.Outcome = false, call.Delivered
	s.Receive(live)
	s.await(0, "state = 'retrying'")
	s.await(1, "id = '"+live.ID.String()+"' AND (SELECT count() FROM calls WHERE reason = 'unsafe_to_repeat') BETWEEN 2 AND 10")
}

func TestARetryAfterHoldsEveryRetryButOneAskedForSingly(t *testing.T) {
	t.Parallel()
	throttled := retrytest.Status(429)
	throttled.RetryAfter = 30 * time.Minute
	for _, drawnBy := range []string{"retry", "live call"} {
		t.Run(drawnBy, func(t *testing.T) {
			t.Parallel()
			var asked atomic.Bool
			s := newSite(t, crm, "", func(context.Context, *control.Retry) call.Record {
				if asked.Load() {
					return retrytest.Status(200)
				}
				return throttled
			})
			rows := owed("crm", 20)
			if drawnBy == "live call" {
				rows[0].Status, rows[0].RetryAfter = throttled.Status, throttled.RetryAfter
			}
			s.Receive(rows...)
			s.start()
			s.await(20, "reason = 'retry_after'")
			before := len(s.handedTo("crm"))
			require.LessOrEqual(t, before, map[string]int{"retry": schedule.Handful}[drawnBy])

			asked.Store(true)
			refusals, err := s.Request(t.Context(), []uuid.UUID{rows[19].ID}, lifecycle.Ask{ID: uuid.New(), Single: true})
			require.NoError(t, errors.Join(err, refusals[rows[19].ID]))
			s.await(1, "state = 'success'")
			s.await(19, "reason = 'retry_after'")
			require.Len(t, s.handedTo("crm"), before+1)
		})
	}
}

func TestCallsThatWaitForCredentialsAreNotLeasedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, crm, "rate: 1000", func(context.Context, *control.Retry) call.Record { return retrytest.Status(401) })
	s.Receive(owed("crm", 50)...)
	s.start()
	s.await(50, "reason = 'unauthorized' AND next_retry_at > now() + INTERVAL 2 DAY")
}

func TestABacklogDrainsThroughARedisThatCannotHoldIt(t *testing.T) {
	for _, eviction := range []string{"noeviction", "allkeys-lru", "allkeys-lru with no room"} {
		t.Run(eviction, func(t *testing.T) {
			const calls = 5000
			rule, _, _ := strings.Cut(eviction, " ")
			s := newSite(t, crm, "", healthy, "--maxmemory-policy", rule, "--latency-tracking", "no")
			used, err := strconv.Atoi(s.Redis.(*redis.Client).InfoMap(t.Context(), "memory").Item("Memory", "used_memory"))
			require.NoError(t, err)
			// Enough for the connections and a part of the calls, or not even that.
			limit := max(map[string]int{"allkeys-lru": used + 400<<10}[eviction], 1)
			require.NoError(t, s.Redis.ConfigSet(t.Context(), "maxmemory", strconv.Itoa(limit)).Err())
			s.Receive(owed("crm", calls)...)
			s.start()
			s.await(calls, "state = 'success'")
			require.Len(t, s.handedTo("crm"), calls)
			require.True(t, s.Schedule.ShortOfMemory() || limit > 1)
		})
	}
}

func TestManyAPIsShareTheirQueries(t *testing.T) {
	var apis []string
	var rows []model.Row
	for i := range 3000 {
		apis = append(apis, fmt.Sprint("api-", i))
		rows = append(rows, owed(apis[i], 1)...)
		rows[i].Identity.Content = call.Hash(uuid.New())
	}
	s := newSite(t, apis, "", healthy)
	s.Receive(rows...)
	queries := func() int {
		n, err := strconv.Atoi(s.Value("SELECT toString(sum(value)) FROM system.events WHERE event = 'Query'"))
		require.NoError(t, err)
		return n
	}
	before := queries()
	s.start()
	s.await(len(apis), "state = 'success'")
	require.Positive(t, before)
	require.Less(t, queries()-before, len(apis))
}

package gate

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/redisconn"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

func dial(t testing.TB, url string) redis.UniversalClient {
	client, err := redisconn.Open(url, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// takeTrial keeps asking, since an ask may time out on a busy machine.
func takeTrial(t *testing.T, a *agent) (permit Permit) {
	eventually(t, func() bool {
		var refusal *Refusal
		permit, refusal = a.acquire()
		return refusal == nil
	})
	return permit
}

func TestTheFleetSharesOneBreaker(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"redis":     func(t *testing.T) string { return testenv.Redis(t).URL },
		"miniredis": func(t *testing.T) string { return "redis://" + miniredis.RunT(t).Addr() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, settings := start(t), "cooldown: 300ms, half_open_trial_calls: 2"
			a, b, idle := newAgent(t, url, settings), newAgent(t, url, settings), newAgent(t, url, settings)
			late, _ := b.acquire()
			a.call(3, Failure)
			b.call(2, Failure)
			agree(t, breaker.Open, a, b, idle)

			began := time.Now()
			first, second := takeTrial(t, a), takeTrial(t, idle)
			late.Report(Failure)
			var wg sync.WaitGroup
			var extra atomic.Int64
			for _, caller := range []*agent{a, b, idle, a, b, idle} {
				wg.Go(func() {
					extra.Add(int64(caller.call(100, Success)))
				})
			}
			wg.Wait()
			if extra.Load() > 0 {
				require.Greater(t, time.Since(began), 2*time.Second, "a third call went out on trial, with no stall to account for it")
				return
			}
			first.Report(Success)
			second.Report(Success)
			agree(t, breaker.Closed, a, b, idle)
			require.Empty(t, append(a.transitions(), b.transitions()...))
		})
	}
}

func TestSteadyTrafficTellsTheFleetWhenToExpectMore(t *testing.T) {
	var seen tally
	start := time.Now()
	for i := range 6 {
		seen.add(start.Add(time.Duration(i)*time.Second), Success, 1)
	}
	require.Equal(t, start.Add(8*time.Second), seen.expected())
}

func TestWhileRedisIsAwayTheFleetsStateCarriesOn(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	a, b := newAgent(t, server.URL, ""), newAgent(t, server.URL, "")
	a.call(5, Failure)
	agree(t, breaker.Open, a, b)

	server.Kill()
	eventually(t, func() bool { return !b.linked() })
	_, refusal := b.acquire()
	require.Greater(t, refusal.RetryAfter, 200*time.Second)

	server.Restart()
	agree(t, breaker.Closed, a, b)
	require.Empty(t, b.transitions())
}

func TestWhatAnAgentLearntAloneReachesTheFleet(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	a, b := newAgent(t, server.URL, ""), newAgent(t, server.URL, "")
	b.call(1, Success)
	server.Kill()
	eventually(t, func() bool { return !a.linked() })
	require.Equal(t, 5, a.call(50, Failure))
	server.Restart()
	agree(t, breaker.Open, a, b)
	require.Equal(t, []string{"open failure_threshold", "closed fleet_took_over"}, a.transitions())
}

func TestAFrozenRedisDoesNotWedgeAnOpenBreaker(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	a, b := newAgent(t, server.URL, "cooldown: 100ms"), newAgent(t, server.URL, "cooldown: 100ms")
	a.call(5, Failure)
	agree(t, breaker.Open, a, b)
	server.Freeze()
	takeTrial(t, a).Report(Success)
	require.Equal(t, 50, a.call(50, Success))

	server.Thaw()
	eventually(t, a.linked)
	takeTrial(t, a).Report(Success)
	agree(t, breaker.Closed, a, b)
}

func TestOverridesOutliveAnEmptiedRedisAndExpire(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	a := newAgent(t, server.URL, "")
	conn := breaker.NewConn(dial(t, server.URL))
	since := breaker.LocalClock().Now()
	force := func(state breaker.State, d breaker.Millis) {
		since++
		require.NoError(t, conn.SetOverride(t.Context(), "crm", breaker.Override{State: state, Since: since, Until: breaker.LocalClock().Now() + d}))
	}

	force(breaker.Open, 3_600_000)
	eventually(t, func() bool { return a.state() == breaker.Open })
	epoch := a.link.Load().board.Epoch
	require.NoError(t, dial(t, server.URL).FlushAll(t.Context()).Err())
	eventually(t, func() bool { l := a.link.Load(); return l != nil && l.board.Epoch != epoch })
	_, refusal := a.acquire()
	require.Equal(t, call.CauseForcedOpen, refusal.Cause)

	force(breaker.Closed, 3_600_000)
	eventually(t, func() bool { return a.state() == breaker.Closed })
	require.Equal(t, 50, a.call(50, Failure))

	force(breaker.Closed, 100)
	eventually(t, func() bool { return a.call(1, Failure) == 0 })
}

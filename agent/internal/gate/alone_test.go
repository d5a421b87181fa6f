package gate

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func TestAloneItOpensTriesAndCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(t, "", "")
		late, _ := a.acquire()
		require.Equal(t, 50, a.call(50, Neutral))
		require.Equal(t, 5, a.call(50, Failure))
		late.Report(Success)

		time.Sleep(100 * time.Second)
		_, refusal := a.acquire()
		require.Equal(t, &Refusal{Cause: call.CauseBreakerOpen, RetryAfter: 200 * time.Second}, refusal)

		time.Sleep(200 * time.Second)
		require.Equal(t, 1, a.call(50, Failure))
		time.Sleep(300 * time.Second)
		require.Equal(t, 50, a.call(50, Success))
		require.Equal(t, []string{
			"open failure_threshold", "half_open cooldown_over", "open trial_failed", "half_open cooldown_over", "closed trials_passed",
		}, a.transitions())
	})
}

func TestInHeavyTrafficARunMustLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(t, "", "")
		a.call(1000, Success)
		a.call(20, Failure)
		a.call(1, Success)
		time.Sleep(time.Second)
		require.Equal(t, breaker.Closed, a.state())

		a.call(5, Failure)
		time.Sleep(breaker.Settle.Duration())
		synctest.Wait()
		require.Equal(t, breaker.Open, a.state())
	})
}

func TestAnEndlessTrialDoesNotWedgeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(t, "", "cooldown: 1s")
		a.call(5, Failure)
		time.Sleep(time.Second)
		_, refusal := a.acquire()
		require.Nil(t, refusal)
		require.Zero(t, a.call(1, Success))
		time.Sleep(time.Minute)
		require.Equal(t, 2, a.call(2, Success))
	})
}

func TestItOpensByRateOnlyWithEnoughCallsInTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(t, "", "failure_rate: 0.3, min_calls: 30, window: 10s")
		oneInThreeFails := func(times int) {
			for range times {
				a.call(2, Success)
				a.call(1, Failure)
			}
		}
		oneInThreeFails(9)
		time.Sleep(15 * time.Second)
		oneInThreeFails(9)
		time.Sleep(time.Second)
		require.Empty(t, a.transitions())
		oneInThreeFails(1)
		time.Sleep(time.Second)
		require.Equal(t, []string{"open failure_rate"}, a.transitions())
	})
}

func TestModes(t *testing.T) {
	observing := newAgent(t, "", "mode: observe")
	require.Equal(t, 50, observing.call(50, Failure))
	permit, _ := observing.acquire()
	require.True(t, permit.WouldRefuse)
	require.Equal(t, []string{"open failure_threshold"}, observing.transitions())

	disabled := newAgent(t, "", "mode: disabled")
	require.Equal(t, 50, disabled.call(50, Failure))
	require.Empty(t, disabled.transitions())
}

func TestUnlistedHostsAreApart(t *testing.T) {
	a := newAgent(t, "", "")
	hosts := policy.Empty().Unlisted
	wouldRefuse := func(host string) bool {
		permit, refusal := a.Acquire(t.Context(), host, hosts, true)
		require.Nil(t, refusal)
		permit.Report(Failure)
		return permit.WouldRefuse
	}
	for range 5 {
		require.False(t, wouldRefuse("crm"))
	}
	require.False(t, wouldRefuse("other"))
	require.True(t, wouldRefuse("crm"))
	require.Equal(t, 1, a.call(1, Success), "a host shares nothing with an API of its name")
}

func TestAClosedBreakerAllocatesNothing(t *testing.T) {
	a := newAgent(t, "", "")
	require.Zero(t, testing.AllocsPerRun(1000, func() { a.call(1, Success) }))
}

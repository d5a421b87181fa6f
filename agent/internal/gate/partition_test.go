package gate

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

func account(i int) call.Partition { return call.Partition(fmt.Sprint("account-", i)) }

func (a *agent) acquireFor(i int) (Permit, *Refusal) {
	return a.AcquirePartition(context.Background(), a.api, account(i))
}

// callEach makes rounds of one call to each account in [from, to), and returns how many went out.
func (a *agent) callEach(rounds, from, to int, result Result) (sent int) {
	for range rounds {
		for i := from; i < to; i++ {
			if permit, refusal := a.acquireFor(i); refusal == nil {
				permit.Report(result)
				sent++
			}
		}
	}
	return sent
}

func (a *agent) circuits() (n int) {
	a.each(func(c *circuit) { n = c.family.children.Len() })
	return n
}

// alone runs a test on one agent with no Redis, in which time is simulated.
func alone(t *testing.T, settings string, test func(*agent)) {
	synctest.Test(t, func(t *testing.T) { test(newPartitionedAgent(t, "", settings)) })
}

func TestOneDeadAccountOpensOnlyItsOwnBreaker(t *testing.T) {
	for _, others := range []int{0, 1, 49} {
		alone(t, "", func(a *agent) {
			a.callEach(1, 1, 1+others, Success)
			for range 20 { // it has nearly all the traffic, and fails each trial
				a.callEach(100, 0, 1, Failure)
				time.Sleep(time.Minute)
			}
			_, refusal := a.acquireFor(0)
			if refusal == nil {
				_, refusal = a.acquireFor(0)
			}
			require.True(t, refusal.OfPartition)
			require.Equal(t, breaker.Closed, a.state())
			require.Equal(t, 49, a.callEach(1, 1, 50, Success))
			require.Equal(t, []string{"open failure_threshold"}, a.transitions())
		})
	}
}

func TestAChanceFailureBesideADeadAccountIsNotMost(t *testing.T) {
	alone(t, "", func(a *agent) {
		a.callEach(2, 1, 2, Failure)
		require.Equal(t, 5, a.callEach(100, 0, 1, Failure))
		time.Sleep(time.Second)
		require.Equal(t, breaker.Closed, a.state())
	})
}

func TestTheAPIsBreakerOpensWhenMostAccountsFail(t *testing.T) {
	for _, settings := range []string{"", "failure_threshold: 15"} {
		for dead, want := range map[int]breaker.State{25: breaker.Closed, 26: breaker.Open, 50: breaker.Open} {
			alone(t, settings, func(a *agent) {
				a.callEach(3, 0, 50, Success)
				for range 20 {
					a.callEach(1, 0, dead, Failure)
					a.callEach(100, dead, min(dead+1, 50), Success) // one that is well has most of the traffic
					time.Sleep(200 * time.Millisecond)
				}
				require.Equal(t, want, a.state(), "%d dead, with %q", dead, settings)
				if _, refusal := a.acquireFor(0); want == breaker.Open {
					require.False(t, refusal.OfPartition)
					require.Contains(t, a.transitions(), "open partitions_failing")
				}
			})
		}
	}
}

func TestAccountsThatDiedOneByOneDoNotAddUp(t *testing.T) {
	alone(t, "", func(a *agent) {
		for dead := range 30 {
			a.callEach(1, 100, 102, Success)
			a.callEach(5, 0, dead+1, Failure)
			time.Sleep(2 * time.Minute)
		}
		require.NotContains(t, a.transitions(), "open partitions_failing")
	})
}

func TestOneDeadAccountCannotFailTheAPIsTrial(t *testing.T) {
	alone(t, "", func(a *agent) {
		require.Equal(t, 10, a.callEach(1, 0, 50, Failure))
		time.Sleep(5 * time.Minute)
		require.Equal(t, 2, a.callEach(1, 0, 50, Failure), "two accounts fail a trial")
		time.Sleep(5 * time.Minute)
		require.Equal(t, 5, a.callEach(50, 20, 21, Failure), "one only opens its own breaker")
		require.Equal(t, 20, a.callEach(1, 30, 50, Success))
		require.Equal(t, breaker.Closed, a.state())
	})
}

func TestAnAccountOpensByItsRateAndRecovers(t *testing.T) {
	alone(t, "", func(a *agent) {
		late, _ := a.acquireFor(0)
		a.callEach(20, 0, 1, Success)
		sent := 0
		for range 100 {
			sent += a.callEach(3, 0, 1, Failure)
			a.callEach(1, 0, 1, Success)
		}
		require.Equal(t, 29, sent, "the successes from before its first failure count")
		time.Sleep(5 * time.Minute)
		trial, _ := a.acquireFor(0)
		require.True(t, trial.Trial())
		require.Zero(t, a.callEach(1, 0, 1, Success))
		trial.Report(Success)
		late.Report(Failure)
		require.Equal(t, 5, a.callEach(9, 0, 1, Failure))
		require.Equal(t, []string{"open failure_rate", "closed trials_passed", "open failure_threshold"}, a.transitions())
	})
}

func TestModesApplyToAccounts(t *testing.T) {
	for mode, observed := range map[string]bool{"observe": true, "disabled": false} {
		alone(t, "mode: "+mode, func(a *agent) {
			require.Equal(t, 50, a.callEach(50, 0, 1, Failure))
			dead, _ := a.acquireFor(0)
			well, _ := a.acquireFor(1)
			require.Equal(t, []bool{observed, false}, []bool{dead.WouldRefuse, well.WouldRefuse})
		})
	}
}

func TestAnAnswerToOneAccountDoesNotExcuseAnothersSilence(t *testing.T) {
	alone(t, "", func(a *agent) {
		var counts []bool
		for range silentRun {
			permit, _ := a.acquireFor(0)
			time.Sleep(time.Second)
			a.callEach(1, 1, 2, Success)
			counts = append(counts, permit.Abandoned(time.Second, 10*time.Second))
		}
		require.Equal(t, []bool{false, false, true}, counts)
	})
}

func TestAccountsAreBoundedAndForgotten(t *testing.T) {
	alone(t, "", func(a *agent) {
		a.PartitionBytes = 0
		a.Configure(a.policy, "", nil)
		a.callEach(5, 0, 1, Failure)
		for i := 1; i < 20_000; i += 10 {
			a.callEach(1, i, i+9, Success)
			a.callEach(1, i+9, i+10, Failure)
			require.Zero(t, a.callEach(1, 0, 1, Failure), "one that is in use is kept")
		}
		active := func() (n int) {
			a.each(func(c *circuit) { n = c.family.census.count().Well + c.family.census.count().Failing })
			return n
		}
		require.Equal(t, minCircuits, a.circuits())
		require.LessOrEqual(t, active(), 2*minPartitions)
		time.Sleep(11 * time.Minute)
		require.Equal(t, []int{1, 0}, []int{a.circuits(), active()})
		time.Sleep(time.Hour)
		require.Zero(t, a.circuits())
	})
}

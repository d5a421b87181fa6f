package gate

import (
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// shows waits until each agent's board has that many partitions, none of them closed.
func shows(t testing.TB, n int, agents ...*agent) {
	t.Helper()
	for _, a := range agents {
		eventually(t, func() (ok bool) {
			a.each(func(c *circuit) {
				if ok = c.linked; ok {
					views := c.board.Partitions.Of("crm")
					for _, v := range views {
						ok = ok && v.State != breaker.Closed
					}
					ok = ok && len(views) == n
				}
			})
			return ok
		})
	}
}

func TestTheFleetSharesAnAccountsBreaker(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"redis":     func(t *testing.T) string { return testenv.Redis(t).URL },
		"miniredis": func(t *testing.T) string { return "redis://" + miniredis.RunT(t).Addr() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, settings := start(t), "cooldown: 300ms"
			a, b, idle := newPartitionedAgent(t, url, settings), newPartitionedAgent(t, url, settings), newPartitionedAgent(t, url, settings)
			for range 2 { // it opens again after it has closed
				a.callEach(1, 1, 50, Success)
				a.callEach(3, 0, 1, Failure)
				b.callEach(2, 0, 1, Failure)
				shows(t, 1, a, b, idle)

				var trial Permit
				eventually(t, func() bool { trial, _ = idle.acquireFor(0); return trial.Trial() })
				require.Zero(t, a.callEach(50, 0, 1, Success)+b.callEach(50, 0, 1, Success))
				require.Equal(t, 49, b.callEach(1, 1, 50, Success))
				trial.Report(Success)
				shows(t, 0, a, b, idle)
			}
			require.Empty(t, append(a.transitions(), b.transitions()...))
		})
	}
}

func TestAnAccountThatFailsOnOneHostStaysClosedForTheRest(t *testing.T) {
	t.Parallel()
	url := testenv.Redis(t).URL
	sick, well := newPartitionedAgent(t, url, ""), newPartitionedAgent(t, url, "")
	var calls []Permit
	for range 5 {
		permit, _ := sick.acquireFor(0)
		calls = append(calls, permit)
	}
	calls[0].Report(Failure)
	for start := well.clock.Now(); well.clock.Now() < start+20; { // clearly later, on Redis's clock too
		well.callEach(1, 0, 1, Success)
	}
	require.Zero(t, well.circuits(), "Redis hears nothing of an account that is well")
	for _, permit := range calls[1:] {
		permit.Report(Failure)
	}
	eventually(t, func() bool { return len(sick.transitions()) == 1 })
	shows(t, 0, sick, well)
	require.Equal(t, []int{0, 1}, []int{sick.callEach(1, 0, 1, Success), well.callEach(1, 0, 1, Success)})
}

func TestMostAccountsFailingOpensTheAPIForTheFleet(t *testing.T) {
	t.Parallel()
	url := testenv.Redis(t).URL
	a, b := newPartitionedAgent(t, url, ""), newPartitionedAgent(t, url, "")
	b.callEach(1, 0, 50, Success)
	a.callEach(1, 0, 50, Success)
	a.callEach(2, 0, 40, Failure)
	agree(t, breaker.Open, a, b)
}

func TestManyAccountsOpenAndOutlastRedis(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	a, b := newPartitionedAgent(t, server.URL, ""), newPartitionedAgent(t, server.URL, "")
	a.callEach(1, 1000, 2000, Success)
	a.callEach(5, 0, 300, Failure)
	shows(t, 300, a, b)
	require.Zero(t, b.circuits())

	server.Kill()
	eventually(t, func() bool { return !a.linked() && !b.linked() })
	require.Zero(t, b.callEach(1, 0, 300, Success))
	require.Equal(t, 5, a.callEach(9, 500, 501, Failure))

	server.Restart() // empty, so only what was learnt meanwhile is open
	shows(t, 1, a, b)
	require.Equal(t, []int{300, 0}, []int{b.callEach(1, 0, 300, Success), b.callEach(1, 500, 501, Success)})
}

func TestForcingOneAccount(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	a, conn := newPartitionedAgent(t, server.URL, ""), breaker.NewConn(dial(t, server.URL))
	since := breaker.LocalClock().Now()
	force := func(name breaker.Name, state breaker.State) {
		since++
		require.NoError(t, conn.SetOverride(t.Context(), name, breaker.Override{State: state, Since: since, Until: since + 3_600_000}))
	}
	a.callEach(1, 10, 20, Success)
	a.callEach(5, 1, 3, Failure)
	shows(t, 2, a)

	force(breaker.PartitionName("crm", account(0)), breaker.Open)
	force(breaker.PartitionName("crm", account(1)), breaker.Closed)
	eventually(t, func() bool { return a.callEach(50, 1, 2, Failure) == 50 })
	require.Zero(t, a.callEach(1, 2, 3, Success))
	force("crm", breaker.Closed)
	eventually(t, func() bool { return a.callEach(1, 2, 3, Failure) == 1 })

	epoch := a.link.Load().board.Epoch
	require.NoError(t, dial(t, server.URL).FlushAll(t.Context()).Err())
	eventually(t, func() bool { l := a.link.Load(); return l != nil && l.board.Epoch != epoch })
	a.each(func(c *circuit) { c.family.children.Purge() })
	_, refusal := a.acquireFor(0)
	require.Equal(t, Refusal{Cause: call.CauseForcedOpen, RetryAfter: refusal.RetryAfter, OfPartition: true}, *refusal)
}

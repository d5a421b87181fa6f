package breaker

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// scene is a machine with a clock that the test moves.
type scene struct {
	*Machine
	rules   Rules
	now     Millis
	agents  map[string]*Reporter
	reasons []Reason
}

func newScene() *scene {
	s := &scene{now: 1_000_000, agents: map[string]*Reporter{}}
	s.rules = Rules{Threshold: 5, Rate: 0.5, Window: 60_000, MinCalls: 20, Cooldown: 300_000, Trials: 2, Lease: TrialLease}
	s.Machine = NewMachine(func(t Transition) { s.reasons = append(s.reasons, t.Reason) })
	return s
}

func (s *scene) report(by string, c Counts) {
	if s.agents[by] == nil {
		s.agents[by] = &Reporter{ID: by}
	}
	s.now++
	s.Count(s.rules, s.now, s.View().Gen, s.agents[by], c)
	s.Decide(s.rules, s.now)
}

func (s *scene) fail(by string, n int) {
	s.report(by, Counts{Failures: n, Run: n, RunStart: s.now + 1})
}

func (s *scene) succeed(by string, n int) { s.report(by, Counts{Successes: n, LastSuccess: s.now + 1}) }

func (s *scene) after(d Millis) State {
	s.now += d
	s.Decide(s.rules, s.now)
	return s.View().State
}

func halfOpen(t *testing.T) *scene {
	s := newScene()
	s.fail("a", 5)
	require.Equal(t, Open, s.after(Settle))
	s.after(s.rules.Cooldown - 1)
	require.False(t, s.Ask(s.rules, s.now, "early"))
	s.after(1)
	require.True(t, s.Ask(s.rules, s.now, "one"))
	require.True(t, s.Ask(s.rules, s.now, "two"))
	return s
}

func TestFailuresAddUpAcrossAgents(t *testing.T) {
	s := newScene()
	s.fail("a", 2)
	s.fail("b", 2)
	require.Equal(t, Closed, s.after(10_000))
	s.fail("c", 1)
	require.Equal(t, Closed, s.after(Settle-1))
	require.Equal(t, Open, s.after(1))
	require.Equal(t, []Reason{ReasonThreshold}, s.reasons)
}

func TestOnlyASuccessAfterTheFailuresAnswersADoubt(t *testing.T) {
	s := newScene()
	before := s.now
	s.fail("a", 5)
	s.report("b", Counts{Successes: 900, LastSuccess: before})
	require.Equal(t, Open, s.after(Settle))

	s = newScene()
	s.fail("a", 5)
	s.succeed("b", 1)
	require.Equal(t, Closed, s.after(60_000))
}

func TestALoneAgentWaitsForAnotherWithSlowSteadyTraffic(t *testing.T) {
	start := func() *scene {
		s := newScene()
		s.report("slow", Counts{Successes: 1, LastSuccess: s.now, Expected: s.now + 3000})
		s.fail("sick", 5)
		require.Equal(t, Closed, s.after(1000))
		return s
	}
	s := start()
	s.succeed("slow", 1)
	require.Equal(t, Closed, s.after(60_000))

	s = start()
	s.fail("slow", 1)
	require.Equal(t, Open, s.after(0), "a second witness ends the wait")

	require.Equal(t, Open, start().after(2000), "the other agent has gone quiet")
}

func TestRate(t *testing.T) {
	mixed := func(s *scene, by string, ok, failed int) {
		s.report(by, Counts{Successes: ok, Failures: failed, LastSuccess: s.now + 1})
	}
	s := newScene()
	mixed(s, "a", 4, 6)
	mixed(s, "b", 4, 5)
	require.Equal(t, Closed, s.after(Settle), "19 calls are too few")
	mixed(s, "b", 1, 0)
	require.Equal(t, Open, s.after(Settle))
	require.Equal(t, []Reason{ReasonRate}, s.reasons)

	s = newScene()
	mixed(s, "well", 10, 1)
	mixed(s, "sick", 1, 500)
	require.Equal(t, Closed, s.after(Settle), "one agent's failures are its own")

	s = newScene()
	mixed(s, "a", 1, 15)
	s.after(s.rules.Window)
	mixed(s, "a", 1, 15)
	require.Equal(t, Closed, s.after(Settle), "the first failures have left the window")
}

func TestChanceRunsInHeavyTrafficDoNotOpen(t *testing.T) {
	s := newScene()
	s.rules.Alone = true
	random := rand.New(rand.NewPCG(1, 1))
	s.succeed("a", heavyTraffic)
	longest := 0
	for range 100_000 {
		if random.IntN(5) == 0 {
			s.fail("a", 1)
		} else {
			s.succeed("a", 1)
		}
		run, _ := s.Run()
		longest = max(longest, run)
	}
	require.Greater(t, longest, s.rules.Threshold)
	require.Empty(t, s.reasons)
}

func TestEveryTrialMustPass(t *testing.T) {
	s := halfOpen(t)
	gen := s.View().Gen
	require.True(t, s.Ask(s.rules, s.now, "two"), "asking again is not a third trial")
	for range 2 {
		s.Judge(s.rules, s.now, Verdict{"one", gen, Success})
	}
	require.False(t, s.Ask(s.rules, s.now, "three"))
	s.Judge(s.rules, s.now, Verdict{"two", gen, Success})
	require.Equal(t, Closed, s.View().State)
}

func TestALateResultUndoesNothing(t *testing.T) {
	s := halfOpen(t)
	gen := s.View().Gen
	s.Judge(s.rules, s.now, Verdict{"one", gen, Failure})
	s.after(s.rules.Cooldown)
	require.True(t, s.Ask(s.rules, s.now, "three"))
	s.Judge(s.rules, s.now, Verdict{"two", gen, Failure})
	require.Equal(t, HalfOpen, s.View().State)

	s.Reset(Closed, s.now)
	s.Count(s.rules, s.now, gen, &Reporter{}, Counts{Failures: 50, Run: 50, RunStart: s.now})
	require.Equal(t, Closed, s.after(60_000))
}

func TestATrialIsGivenOutAgainUnlessRenewed(t *testing.T) {
	s := halfOpen(t)
	s.after(TrialLease - 1)
	s.Renew(s.rules, s.now, "one")
	require.False(t, s.View().TrialFree(s.rules, s.now))
	s.after(1)
	require.True(t, s.View().TrialFree(s.rules, s.now))
	require.True(t, s.Ask(s.rules, s.now, "three"))
	require.False(t, s.Ask(s.rules, s.now, "four"))
	s.Judge(s.rules, s.now, Verdict{Trial: "three", Result: Neutral})
	require.True(t, s.Ask(s.rules, s.now, "four"))
}

func TestClockKeepsItsBestEstimate(t *testing.T) {
	start, ms := time.Now(), time.Millisecond
	clock := LocalClock().observe(start, start.Add(ms), time.Hour)
	require.InDelta(t, 3_600_000, int64(clock.Millis(start)), 1)
	clock = clock.observe(start.Add(1000*ms), start.Add(1900*ms), time.Hour+1000*ms)
	require.InDelta(t, 3_602_000, int64(clock.Millis(start.Add(2000*ms))), 1)
}

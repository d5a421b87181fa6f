package limit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

const second micros = 1e6

// minute plays a minute of evenly spaced live calls beside four retries that are always waiting.
func minute(limit policy.Limit, liveRate float64, patience micros) (sent []micros, refused int, longestWait micros) {
	var s slots
	p := paceOf(limit, 1)
	wakes := []micros{second + 1234, 1, 2, 3, 4} // the live caller's is the first
	for {
		now := slices.Min(wakes)
		who := slices.Index(wakes, now)
		if now > 60*second {
			slices.Sort(sent)
			return sent, refused, longestWait
		}
		asked := ask{pace: p, retry: true, patience: 3 * second}
		if who == 0 {
			asked = ask{pace: p, patience: patience}
		}
		got := s.take(asked, now)
		if got.granted {
			sent = append(sent, now+got.pause)
		}
		if wakes[who] = now + max(got.pause, 100); who == 0 {
			wakes[0], longestWait = now+micros(1e6/liveRate), max(longestWait, got.pause)
			if !got.granted {
				refused++
			}
		}
	}
}

func busiest(sent []micros, span micros) (most int) {
	for i, at := range sent {
		end, _ := slices.BinarySearch(sent, at+span)
		most = max(most, end-i)
	}
	return most
}

func TestABacklogTakesWhatLiveCallsLeaveAndNoMore(t *testing.T) {
	for _, rate := range []float64{0.5, 1, 2, 5, 10, 25, 100, 2000} {
		for _, liveShare := range []float64{0.1, 0.5, 0.95} {
			for _, patience := range []micros{0, second} {
				name := fmt.Sprintf("rate %v, %v of it live, patience %d", rate, liveShare, patience)
				sent, refused, longestWait := minute(policy.Limit{Rate: rate}, rate*liveShare, patience)
				require.Zero(t, refused, name)
				require.LessOrEqual(t, longestWait, min(patience, horizon+micros(1e6/rate)), name)
				require.LessOrEqual(t, float64(busiest(sent, 2*second)), max(2.2*rate, 2*rate+1), name)
				require.InEpsilon(t, 60*rate, len(sent), 0.05, name)
			}
		}
	}
}

func TestLiveCallsOverTheLimitGetAllOfIt(t *testing.T) {
	sent, refused, _ := minute(policy.Limit{Rate: 100}, 300, second)
	require.InEpsilon(t, 59*200, refused, 0.02)
	require.LessOrEqual(t, busiest(sent, 2*second), 220)
}

func TestABurstGoesAtOnce(t *testing.T) {
	var s slots
	asked := ask{pace: paceOf(policy.Limit{Rate: 2, Burst: 40}, 1)}
	for range 40 {
		require.True(t, s.take(asked, second).granted)
	}
	require.Equal(t, answer{roomIn: second / 2}, s.take(asked, second))
}

func TestAReturnedSlotIsUsedOnceMore(t *testing.T) {
	var s slots
	asked := ask{pace: paceOf(policy.Limit{Rate: 1}, 1), patience: 10 * second}
	for range 4 {
		s.take(asked, 0)
	}
	s.giveBack(asked, second)
	s.giveBack(asked, 3*second)
	for _, want := range []micros{second, 3 * second, 4 * second} {
		require.Equal(t, want, s.take(asked, 0).pause)
	}
}

func TestAbsurdLimitsDoNotOverflow(t *testing.T) {
	for _, limit := range []policy.Limit{{Rate: 1e-300}, {Rate: 1e300}, {Rate: 1e-9, Burst: math.MaxInt}} {
		p := paceOf(limit, 1000)
		require.True(t, p.interval > 0 && p.interval <= longestSpan && p.lead >= 0 && p.lead <= longestSpan, "%+v", p)
	}
}

func TestRedisBooksByTheSameRules(t *testing.T) {
	t.Run("redis", func(t *testing.T) { compareWithRedis(t, testenv.Redis(t).Addr) })
	t.Run("miniredis", func(t *testing.T) { compareWithRedis(t, miniredis.RunT(t).Addr()) })
}

func compareWithRedis(t *testing.T, addr string) {
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	// The scripts as they are, but with the test's clock, and keys that do not expire.
	wound := strings.NewReplacer("redis.call('TIME')", "({0, ARGV[#ARGV]})", "redis.call('PEXPIRE'", "select('#'")
	take, giveBack := redis.NewScript(wound.Replace(takeSource)), redis.NewScript(wound.Replace(returnSource))

	var s slots
	var booked []Turn
	dice, now, kinds := rand.New(rand.NewPCG(1, 2)), 1_800_000_000*second, map[[2]bool]int{}
	for step := range 1000 {
		now += micros(dice.IntN(90_000))
		a := ask{pace: paceOf(policy.Limit{Rate: 10, Burst: 2}, 1), retry: dice.IntN(2) == 0, patience: micros(dice.IntN(4)) * second / 10}
		if len(booked) > 0 && dice.IntN(5) == 0 {
			i := max(len(booked)-1-dice.IntN(3), 0)
			turn := booked[i]
			booked = slices.Delete(booked, i, i+1)
			s.giveBack(turn.ask, turn.slot)
			require.NoError(t, giveBack.Run(t.Context(), client, a.keys(), int64(a.interval), turn.ask.retry, int64(turn.slot)).Err())
		}
		want := s.take(a, now)
		got, err := take.Run(t.Context(), client, a.keys(), int64(a.interval), int64(a.lead), a.retry, int64(a.patience), int64(horizon), 0, int64(now)).Int64Slice()
		require.NoError(t, err)
		require.Equal(t, want, answerOf(got), "step %d", step)
		if kinds[[2]bool{want.granted, want.pause > 0}]++; want.granted {
			booked = append(booked, want.turn(nil, nil, a))
		}
	}
	require.Len(t, kinds, 4, "every kind of answer was met")
}

package breaker

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/redisconn"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// clockedScript is the production script, with its one reading of the clock taken from ARGV.
var clockedScript = redis.NewScript(strings.Replace(rulesLua+boardLua+syncLua, "redis.call('TIME')", "{ARGV[2], ARGV[3]}", 1))

func dial(t testing.TB, url string) redis.UniversalClient {
	client, err := redisconn.Open(url, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// TestConformance plays random histories to the Go rules once, and to the Lua
// rules sometimes twice, as a resent command would be.
func TestConformance(t *testing.T) {
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		reasons := conform(t, dial(t, testenv.Redis(t).URL), 60)
		for _, reason := range []Reason{ReasonThreshold, ReasonRate, ReasonCooldownOver, ReasonTrialsPassed, ReasonTrialFailed} {
			require.Greater(t, reasons[reason], 10, "the histories hardly reach %s", reason)
		}
	})
	t.Run("miniredis", func(t *testing.T) {
		t.Parallel()
		require.NotEmpty(t, conform(t, dial(t, "redis://"+miniredis.RunT(t).Addr()), 4))
	})
}

func conform(t *testing.T, client redis.UniversalClient, seeds uint64) map[Reason]int {
	reasons := map[Reason]int{}
	for seed := range seeds {
		require.NoError(t, client.FlushAll(t.Context()).Err())
		h := newHistory(seed)
		runLua(t, client, h.now, Report{}) // starts the epoch

		var want []Transition
		machine := NewMachine(func(tr Transition) { want = append(want, tr) })
		reporters := map[string]*Reporter{}
		for seq := range int64(120) {
			by, step := h.next(machine.View())
			if reporters[by] == nil {
				reporters[by] = &Reporter{ID: by}
			}
			granted := runGo(machine, h.now, reporters[by], step)

			report := Report{Reporter: by, Seq: seq + 1, Epoch: "epoch", Steps: []Step{step}}
			luaView, luaGranted := runLua(t, client, h.now, report)
			require.Equal(t, machine.View(), luaView, "seed %d, step %d", seed, seq)
			require.Equal(t, granted, luaGranted, "seed %d, step %d", seed, seq)
			if h.IntN(5) == 0 {
				again, _ := runLua(t, client, h.now, report)
				step.Counts = nil
				runGo(machine, h.now, reporters[by], step)
				require.Equal(t, machine.View(), again, "seed %d, step %d, resent", seed, seq)
			}
		}

		entries, err := NewConn(client).Log(t.Context())
		require.NoError(t, err)
		require.Len(t, entries, len(want), "seed %d", seed)
		state := Closed
		for i, e := range entries {
			require.True(t, e.Valid())
			require.Equal(t, want[i], e.Transition, "seed %d", seed)
			require.Equal(t, state, e.From, "seed %d: the transitions must form a chain", seed)
			state = e.To
			reasons[e.Reason]++
		}
	}
	return reasons
}

func runGo(m *Machine, now Millis, by *Reporter, s Step) (granted int64) {
	if s.Counts != nil {
		m.Count(s.Rules, now, s.Gen, by, *s.Counts)
	}
	m.Decide(s.Rules, now)
	for _, v := range s.Verdicts {
		m.Judge(s.Rules, now, v)
	}
	for _, id := range s.Renew {
		m.Renew(s.Rules, now, id)
	}
	if s.Ask != "" && m.Ask(s.Rules, now, s.Ask) {
		return m.View().Gen
	}
	return 0
}

func runLua(t *testing.T, client redis.UniversalClient, now Millis, report Report) (View, int64) {
	request, err := json.Marshal(scriptRequest{Report: report, Channel: channel, Fresh: "epoch"})
	require.NoError(t, err)
	keys := slices.Concat(boardKeys, report.keys())
	items, err := clockedScript.Run(t.Context(), client, keys, request, int64(now/1000), int64(now%1000*1000)).StringSlice()
	require.NoError(t, err)
	reply, err := decodeReply(items)
	require.NoError(t, err)
	return (&Board{views: reply.APIs.views}).View("api"), reply.Granted
}

// history makes the steps of a few agents: mostly plausible, sometimes late, stale or under a changed policy.
type history struct {
	*rand.Rand
	now     Millis
	rules   Rules
	agents  int
	failing int // in 10 reports
}

func newHistory(seed uint64) *history {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 1)), now: 1_800_000_000_000}
	h.agents, h.failing = 1+h.IntN(4), pick(h, 2, 5, 8, 10)
	h.newRules()
	return h
}

func pick[T any](h *history, from ...T) T { return from[h.IntN(len(from))] }

func (h *history) newRules() {
	h.rules = Rules{
		Threshold: pick(h, 0, 1, 5, 5, 200), Rate: pick(h, 0, 0.1, 0.5, 1), Window: pick[Millis](h, 5, 1000, 60_000),
		MinCalls: pick(h, 1, 20), Cooldown: pick[Millis](h, 1, 300, 2000), Trials: 1 + h.IntN(3), Lease: 500, Alone: h.IntN(4) == 0,
		Parent: h.IntN(8) == 0,
	}
}

func (h *history) next(v View) (by string, s Step) {
	h.now += pick[Millis](h, 0, 1, 1, 10, 10, 25, 50, 50, 700, -20)
	if h.IntN(60) == 0 {
		h.newRules()
	}
	trial := func() string { return fmt.Sprint("trial", h.IntN(4)) }
	s = Step{Name: "api", Rules: h.rules, Gen: v.Gen - pick[int64](h, 0, 0, 0, 0, 0, 1)}
	if h.IntN(5) > 0 {
		s.Counts = &Counts{Rejoin: h.IntN(30) == 0}
		if h.IntN(10) >= h.failing {
			s.Counts.Successes = pick(h, 1, 3, 150)
			s.Counts.LastSuccess = h.now - pick[Millis](h, 0, 5, 300, -5)
			s.Counts.Expected = h.now + pick[Millis](h, 0, 150, 900)
			s.Counts.Failures = pick(h, 0, 0, 4)
		}
		if s.Counts.Successes == 0 || h.IntN(4) == 0 {
			s.Counts.Run, s.Counts.RunStart = 1+h.IntN(4), h.now-pick[Millis](h, 0, 5, 40, -5)
			s.Counts.Failures += s.Counts.Run
		}
	}
	if h.IntN(3) == 0 {
		s.Verdicts = []Verdict{{Trial: trial(), Gen: s.Gen, Result: pick(h, Success, Success, Success, Failure, Neutral)}}
	}
	if h.IntN(4) == 0 {
		s.Renew = []string{trial()}
	}
	if h.IntN(2) == 0 {
		s.Ask = trial()
	}
	return fmt.Sprint("agent", h.IntN(h.agents)), s
}

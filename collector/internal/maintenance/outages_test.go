package maintenance

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// past is what happened to some APIs, in seconds from an origin ten minutes before the turn of an hour.
type past struct {
	origin time.Time
	api    string
	rows   []model.Row
	events []model.BreakerEvent
	checks []string
}

func newPast(ago time.Duration) *past {
	return &past{origin: time.Now().Add(-ago).Truncate(time.Hour).Add(-10 * time.Minute)}
}

func (p *past) at(seconds float64) time.Time {
	return p.origin.Add(time.Duration(seconds*1000+0.5) * time.Millisecond)
}

type manner func(*model.Row)

func answered(status int) manner {
	return func(r *model.Row) {
		r.Status, r.Outcome, r.APIFailure = status, call.OutcomeOf(status), call.TripsBreaker(status)
		if r.Outcome != call.Delivered {
			r.Cause = call.CauseStatus
		}
	}
}

func unsent(cause call.Cause) manner {
	return func(r *model.Row) { r.Outcome, r.Cause = call.NotSent, cause }
}

func of(partition string) manner {
	return func(r *model.Row) { r.Partition = call.Partition(partition) }
}

var ok, broken, refused = answered(200), answered(503), unsent(call.CauseBreakerOpen)

// calls makes one every so many seconds in [from, to).
func (p *past) calls(from, to, every float64, manners ...manner) {
	for s := from; s < to-1e-6; s += every {
		row := model.Row{Workload: "shop", Owner: "sales", Record: call.Record{Kind: call.KindLive, ID: call.NewID(), API: p.api, Start: p.at(s), Method: "POST"}}
		binary.BigEndian.PutUint64(row.ID[:8], uint64(row.Start.UnixMilli())<<16|0x7000)
		for _, m := range manners {
			m(&row)
		}
		p.rows = append(p.rows, row)
	}
}

func (p *past) breaker(at float64, to breaker.State, reason breaker.Reason) {
	p.events = append(p.events, model.BreakerEvent{
		ID: uuid.New(), API: p.api, Scope: model.ScopeFleet, Time: p.at(at), To: to, Reason: reason, Forced: reason == breaker.ReasonForced, Until: p.at(at + 7200),
	})
}

func (p *past) health(at float64, state string) {
	p.checks = append(p.checks, fmt.Sprintf("('%s', 'check', %d, fromUnixTimestamp64Milli(%d), '%s')", p.api, len(p.checks), p.at(at).UnixMilli(), state))
}

func (p *past) storeEvents(r *retrytest.Rig) {
	require.NoError(r.T, r.Archive.InsertBreakerEvents(r.T.Context(), p.events...))
	if len(p.checks) > 0 {
		require.NoError(r.T, r.DB.Exec(r.T.Context(), "INSERT INTO health_changes (api, kind, seq, time, state) VALUES "+strings.Join(p.checks, ", ")))
	}
}

// incidents lists an API's as "FROM-TO CAUSE AFFECTED".
func (p *past) incidents(r *retrytest.Rig, api string) string {
	found, err := r.Archive.Incidents(r.T.Context(), api, time.Unix(0, 0), time.Now(), uuid.Nil, 100)
	require.NoError(r.T, err)
	var lines []string
	for _, i := range slices.Backward(found) {
		end := fmt.Sprint(i.DownUntil.Sub(p.origin).Seconds())
		if i.Ongoing {
			end = ""
		}
		lines = append(lines, fmt.Sprintf("%g-%s %s %d", i.Start.Sub(p.origin).Seconds(), end, i.Cause, i.Affected))
	}
	return strings.Join(lines, "; ")
}

// catchUp runs the duties until nothing that is due is stale.
func catchUp(r *retrytest.Rig, p *policy.Policy) {
	ctx := r.T.Context()
	stale := func(table, column string, age int) bool {
		return r.Value(fmt.Sprintf("SELECT toString(count()) FROM (SELECT 1 FROM %s WHERE %s <= now() - %d GROUP BY %[2]s HAVING max(marked_at) >= max(counted_at))", table, column, age)) != "0"
	}
	for stale("rollup_marks", "minute", 0) {
		require.NoError(r.T, second(r.Archive.RollUp(ctx)))
		time.Sleep(100 * time.Millisecond)
	}
	for stale("span_marks", "start", 3600) || stale("sign_marks", "start", 0) {
		_, err := TraceOutages(ctx, r.Archive, p)
		require.NoError(r.T, err)
		_, err = r.Archive.SumSpans(ctx)
		require.NoError(r.T, err)
		time.Sleep(100 * time.Millisecond)
	}
}

var stories = map[string]struct {
	tell func(*past)
	want string
}{
	"no-breaker": {func(p *past) {
		p.calls(0, 100.4, 0.1, ok)
		p.calls(100.4, 150.7, 0.1, broken)
		p.calls(150.7, 200, 0.1, ok)
	}, "100.4-150.7 status 503"},
	"refused": {func(p *past) {
		p.calls(500, 505, 1, broken)
		p.breaker(504.1, breaker.Open, "failure_threshold")
		p.calls(505, 900, 1, refused)
		p.calls(900, 910, 1, ok)
		p.breaker(900.1, breaker.Closed, breaker.ReasonTrialsPassed)
	}, "500-900 status 400"},
	"a-probe-closes-it": {func(p *past) {
		p.calls(0, 2, 1, broken)
		p.breaker(1.1, breaker.Open, "failure_threshold")
		p.breaker(420, breaker.Closed, breaker.ReasonTrialsPassed)
	}, "0-420 status 2"},
	"hangs": {func(p *past) {
		p.calls(0, 60, 5, func(r *model.Row) {
			r.Outcome, r.Cause, r.APIFailure, r.Duration = call.Unknown, call.CauseCallerLeft, true, 10*time.Second
		})
	}, "0-65 caller_left 12"},
	"cut-streams": {func(p *past) {
		p.calls(0, 30, 10, ok, func(r *model.Row) { r.Cause, r.APIFailure = call.CauseCutBody, true })
		p.calls(30, 31, 1, ok)
	}, "0-30 cut_body 3"},
	"sparse-and-long": {func(p *past) {
		p.calls(0, 30_000, 600, broken)
		p.calls(30_000, 30_001, 1, ok)
	}, "0-30000 status 50"},
	"a-night-of-silence": {func(p *past) {
		p.calls(0, 10, 1, broken)
		p.calls(20_000, 20_001, 1, ok)
	}, "0-9 status 10"},
	"probes-vouch-for-the-night": {func(p *past) {
		p.calls(0, 10, 1, broken)
		p.health(180, "unhealthy")
		p.health(25_000, "healthy")
	}, "0-25000 status 10"},
	"still-unhealthy": {func(p *past) { p.health(60, "unhealthy") }, "60- health_check 0"},
	"flapping": {func(p *past) {
		p.calls(0, 10, 1, broken)
		p.calls(10, 20, 1, ok)
		p.calls(20, 30, 1, broken)
		p.calls(30, 200, 1, ok)
		p.calls(200, 210, 1, broken)
		p.calls(210, 211, 1, ok)
	}, "0-30 status 20; 200-210 status 10"},
	"most-calls-fail": {func(p *past) {
		p.calls(0, 30, 0.1, broken)
		p.calls(0.05, 40, 0.5, ok)
	}, "0-30.05 status 300"},
	"a-few-calls-fail": {func(p *past) {
		p.calls(0, 60, 0.1, ok)
		p.calls(0.95, 60, 1, broken)
	}, ""},
	"rejections": {func(p *past) {
		p.calls(0, 20, 1, answered(404))
		p.calls(20, 40, 1, answered(429))
	}, ""},
	"our-own-doing": {func(p *past) {
		for i, cause := range []call.Cause{call.CauseForcedOpen, call.CauseRateLimited, call.CauseTransform, call.CauseInOrder, call.CauseCallerLeft} {
			p.calls(float64(20*i), float64(20*i+20), 1, unsent(cause))
		}
	}, ""},
	"forced-in-an-outage": {func(p *past) {
		p.calls(0, 50, 1, broken)
		p.breaker(50, breaker.Open, breaker.ReasonForced)
		p.calls(50, 200, 1, unsent(call.CauseForcedOpen))
		p.calls(200, 201, 1, ok)
	}, "0-50 status 50"},
	"a-poisoned-call": {func(p *past) {
		p.calls(0, 1, 1, answered(500))
		p.calls(10, 600, 30, answered(500), func(r *model.Row) { r.Attempt, r.ErrandID = 1, uuid.New() })
	}, ""},
	"one-call-keeps-drawing-503": {func(p *past) {
		p.calls(0, 1, 1, broken)
		p.calls(10, 600, 30, broken, func(r *model.Row) { r.Attempt, r.ErrandID = 1, uuid.New() })
	}, ""},
	"an-answer-interrupts-the-run": {func(p *past) {
		p.calls(0, 0.2, 0.1, broken)
		p.calls(0.3, 1, 1, ok)
		p.calls(100, 101, 1, broken)
		p.calls(200, 201, 1, ok)
	}, ""},
	"long-streams-are-cut": {func(p *past) {
		p.calls(0, 0.3, 0.1, ok, func(r *model.Row) { r.Cause, r.APIFailure, r.Duration = call.CauseCutBody, true, 40*time.Second })
		p.calls(51, 52, 1, ok)
	}, "40-51 cut_body 3"},
	"a-sick-host": {func(p *past) {
		p.calls(0, 30, 0.1, broken, func(r *model.Row) { r.Agent = "sick" })
		p.calls(0.5, 30, 1, ok)
	}, ""},
	"one-dead-account": {func(p *past) {
		p.calls(0, 2000, 200, ok, of("a"))
		p.calls(1, 2000, 200, ok, of("b"))
		p.calls(5, 1000, 2, broken, of("dead"))
		p.calls(1000, 9000, 60, refused, of("dead"))
	}, ""},
	"most-accounts": {func(p *past) {
		p.calls(0, 1, 1, ok, of("a"))
		p.calls(10, 530, 10, broken, of("dead"))
		p.calls(505, 530, 10, broken, of("a"))
		p.calls(530, 531, 1, ok, of("b"))
	}, "505-530 status 5"},
	"the-only-account": {func(p *past) {
		p.calls(0, 30, 1, broken, of("a"))
		p.calls(30, 31, 1, ok, of("a"))
	}, "0-30 status 30"},
}

func TestWhatIsAnOutage(t *testing.T) {
	for _, batches := range []int{1, 3} {
		t.Run(fmt.Sprintf("arriving in %d shuffled batches", batches), func(t *testing.T) {
			r, _ := newRig(t, "")
			p, text := newPast(12*time.Hour), "version: 1\napis:\n"
			for p.api = range stories {
				stories[p.api].tell(p)
				text += fmt.Sprintf("  - {name: %s, match: ['http://127.0.0.1/%[1]s']}\n", p.api)
			}
			listed, err := policy.Parse("policy.yaml", []byte(text), nil)
			require.NoError(t, err)
			rand.Shuffle(len(p.rows), func(i, j int) { p.rows[i], p.rows[j] = p.rows[j], p.rows[i] })
			p.storeEvents(r)
			for batch := range slices.Chunk(p.rows, len(p.rows)/batches+1) {
				require.NoError(t, r.Archive.InsertRows(t.Context(), slices.Concat(batch, batch[:10])))
				catchUp(r, listed)
			}
			want, got := map[string]string{}, map[string]string{}
			for api, story := range stories {
				want[api], got[api] = story.want, p.incidents(r, api)
			}
			require.Equal(t, want, got)
			require.Equal(t, "20", r.Value("SELECT toString(min(down_seconds)) FROM incidents WHERE api = 'flapping' AND calls_affected = 20"))
			require.Equal(t, "(4,1)", r.Value("SELECT toString((sum(calls), sum(delivered))) FROM api_days WHERE api = 'cut-streams'"))
		})
	}
}

func TestHistoryWhoseCallsAreGoneIsTracedByTheMinute(t *testing.T) {
	r, m := newRig(t, "")
	p := newPast(60 * 24 * time.Hour)
	p.api = "crm"
	p.calls(0, 120, 10, ok)
	p.calls(120, 180, 10, broken)
	p.calls(180, 900, 10, refused)
	p.calls(900, 1200, 10, ok)
	require.NoError(t, r.Archive.NoteAPIs(t.Context(), []string{"crm"}, time.Now()))
	require.NoError(t, r.Archive.InsertRows(t.Context(), p.rows))
	require.NoError(t, second(r.Archive.RollUp(t.Context())))
	require.NoError(t, r.Archive.RetainCalls(t.Context(), time.Now()))
	catchUp(r, m.Policy.Current())
	require.Equal(t, "120-900 unknown 78", p.incidents(r, "crm"))
	uptime, err := r.Archive.Uptime(t.Context(), p.at(-500), p.at(600))
	require.NoError(t, err)
	require.Equal(t, model.Uptime{ObservedSeconds: 600, DownSeconds: 480}, uptime["crm"])

	require.NoError(t, m.removeOldRollups(t.Context(), time.Now()))
	require.Equal(t, "0", r.Value("SELECT toString((SELECT count() FROM incidents) + (SELECT count() FROM signs) + (SELECT count() FROM rollup_spans))"))
}

func TestHoursAndDaysAddUpToTheirMinutes(t *testing.T) {
	r, m := newRig(t, "")
	p := newPast(100 * time.Hour)
	p.api = "crm"
	check := func() {
		for range 10 {
			from := p.at(float64(60 * rand.IntN(2000)))
			to := from.Add(time.Duration(30+rand.IntN(4500)) * time.Minute)
			var want int64
			for _, row := range p.rows {
				if !row.Start.Before(from) && row.Start.Before(to) {
					want++
				}
			}
			traffic, err := r.Archive.Traffic(t.Context(), from, to)
			require.NoError(t, err)
			require.Equal(t, want, traffic[0].Calls, "from %s to %s", from, to)
		}
		require.Equal(t, fmt.Sprint(len(p.rows)), r.Value("SELECT toString(sum(calls)) FROM api_days"))
	}
	p.calls(0, 100*3600, 1700, ok)
	require.NoError(t, r.Archive.InsertRows(t.Context(), p.rows))
	catchUp(r, m.Policy.Current())
	require.NotEqual(t, "0", r.Value("SELECT toString(count()) FROM rollup_spans WHERE seconds = 86400"))
	check()

	p.calls(40*3600, 41*3600, 600, ok) // late, and not yet in their hour
	require.NoError(t, r.Archive.InsertRows(t.Context(), p.rows[len(p.rows)-6:]))
	require.NoError(t, second(r.Archive.RollUp(t.Context())))
	check()
}

func second[T any](_ T, err error) error { return err }

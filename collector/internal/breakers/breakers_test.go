package breakers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

const logKey = "outrigger:v1:breaker:{b}:log"

func TestTwoCollectorsStoreEachTransitionOnce(t *testing.T) {
	w := newWorld(t)
	w.trip() // before any collector runs
	require.NoError(t, w.redis.RPush(t.Context(), logKey, "garbage").Err())
	_, stopOne := w.collector()
	_, stopTwo := w.collector()
	w.ask()
	w.pass()
	w.history("open/failure_threshold", "half_open/cooldown_over", "closed/trials_passed")
	eventually(t, func() bool { return w.redis.LLen(t.Context(), logKey).Val() == 0 })
	stopOne()
	stopTwo()
	w.history("open/failure_threshold", "half_open/cooldown_over", "closed/trials_passed")
}

func TestAnEmptiedRedisEndsTheOpenPeriod(t *testing.T) {
	w := newWorld(t)
	_, stop := w.collector()
	w.trip()
	w.history("open/failure_threshold")
	stop()

	require.NoError(t, w.redis.FlushAll(t.Context()).Err())
	w.trip() // it opens again before any collector has noticed
	w.collector()
	w.collector()
	w.history("open/failure_threshold", "closed/redis_emptied", "open/failure_threshold")
}

func TestHistoryIsPutRightWhenNoTransitionExplainsTheState(t *testing.T) {
	w := newWorld(t)
	w.trip()
	require.NoError(t, w.redis.Del(t.Context(), logKey).Err())
	_, stop := w.collector()
	w.history("open/resync")
	stop()

	w.setPolicy("mode: disabled")
	w.collector()
	w.history("open/resync", "closed/resync")
}

func TestRetriesWaitForTheCooldownAndThenGoOnTrial(t *testing.T) {
	w := newWorld(t)
	holds := func(settings string, reason call.Reason, trial bool) {
		w.setPolicy(settings)
		b, stop := w.collector()
		defer stop()
		eventually(t, func() bool {
			gotReason, gotTrial := b.Hold(w.api)
			return b.Status("crm").State != breaker.Closed && gotReason == reason && gotTrial == trial
		})
	}
	w.trip()
	holds("", call.ReasonBreakerOpen, false)
	holds("cooldown: 100ms", call.ReasonBreakerOpen, true)
	holds("mode: observe", "", false)
	w.ask()
	holds("", call.ReasonBreakerOpen, true)
}

func TestAnOverrideIsRestoredClearedAndExpires(t *testing.T) {
	w := newWorld(t)
	b, stop := w.collector()
	w.trip()
	require.NoError(t, b.Override(t.Context(), "crm", Auto, 0, "ana"), "there is nothing to clear")
	require.NoError(t, b.Override(t.Context(), "crm", "open", time.Hour, "ana"))
	require.WithinDuration(t, time.Now().Add(time.Hour), b.Status("crm").ForcedUntil, 5*time.Minute)
	w.history("open/failure_threshold", "open/forced")
	stop()

	require.NoError(t, w.redis.FlushAll(t.Context()).Err())
	b, _ = w.collector()
	eventually(t, func() bool {
		board, _, err := breaker.NewConn(w.redis).Sync(t.Context(), breaker.Report{})
		return err == nil && board.Overrides["crm"].Active(board.At)
	})
	reason, trial := b.Hold(w.api)
	require.Equal(t, call.ReasonForcedOpen, reason)
	require.False(t, trial)

	require.NoError(t, b.Override(t.Context(), "crm", Auto, 0, "bo"))
	require.Equal(t, breaker.Closed, b.Status("crm").State)
	require.NoError(t, b.Override(t.Context(), "crm", "open", time.Millisecond, "cy"))
	events := w.history("open/failure_threshold", "open/forced", "closed/override_cleared", "open/forced", "closed/override_expired")
	require.Equal(t, []string{"ana", "bo"}, []string{events[1].Actor, events[2].Actor})
	require.Equal(t, events[3].Until, events[4].Time)
}

func TestAnOverrideWithoutRedisChangesNothing(t *testing.T) {
	w := newWorld(t)
	b, _ := w.collector()
	w.server.Kill()
	require.ErrorIs(t, b.Override(t.Context(), "crm", "open", time.Hour, "ana"), ErrNoRedis)
	overrides, err := w.store.LastOverrides(t.Context())
	require.NoError(t, err)
	require.Empty(t, overrides)
}

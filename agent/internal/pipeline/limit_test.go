package pipeline

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
)

func counted(hits *atomic.Int64, status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		hits.Add(1)
		w.WriteHeader(status)
	}
}

func TestACallOverTheLimitIsQueuedOrRefused(t *testing.T) {
	for mode, want := range map[string]struct {
		status int
		retry  string
		reason call.Reason
	}{
		"manual":           {429, "none", call.ReasonRateLimited},
		"fail_and_queue":   {429, "scheduled", ""},
		"accept_and_queue": {202, "scheduled", ""},
	} {
		var hits atomic.Int64
		r := newRig(t, "limit: {rate: 0.01}, partition_by: ['header:X-Shop'], retry: {mode: "+mode+"}", counted(&hits, 200))
		require.Equal(t, 200, r.do(r.request("POST", "first", "X-Shop", "acme")).shown.StatusCode)
		for i := range 10 { // twice what opens the breaker
			got := r.do(r.request("POST", strconv.Itoa(i), "X-Shop", "acme"))
			require.Equal(t, []any{want.status, want.retry, want.reason, call.NotSent, call.CauseRateLimited},
				[]any{got.shown.StatusCode, got.shown.Header.Get(call.HeaderRetry), got.Reason, got.Outcome, got.Cause}, mode)
			if want.status == 429 {
				seconds, err := strconv.Atoi(got.shown.Header.Get("Retry-After"))
				require.NoError(t, err)
				require.InDelta(t, 70, seconds, 30)
			}
		}
		require.Equal(t, 200, r.do(r.request("POST", "first", "X-Shop", "globex")).shown.StatusCode)
		require.EqualValues(t, 2, hits.Load())
	}
}

func TestALiveCallWaitsForItsTurn(t *testing.T) {
	r := newRig(t, "limit: {rate: 5}", answer(200, ""))
	began := time.Now()
	for range 3 {
		require.Equal(t, call.Delivered, r.do(r.request("GET", "")).Outcome)
	}
	require.GreaterOrEqual(t, time.Since(began), 399*time.Millisecond)
}

func TestACallerThatLeavesWhileItWaitsIsNotSent(t *testing.T) {
	var hits atomic.Int64
	r := newRig(t, "limit: {rate: 0.01, wait: 2m}, retry: {mode: fail_and_queue}", counted(&hits, 200))
	r.do(r.request("POST", "first"))
	for i := range 2 { // the second would be refused, had the first kept its slot
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		got := r.do(r.request("POST", strconv.Itoa(i)).WithContext(ctx))
		cancel()
		require.Equal(t, []any{call.NotSent, call.ReasonCallerLeft, false}, []any{got.Outcome, got.Reason, got.Promised})
	}
	require.EqualValues(t, 1, hits.Load())
}

func TestWhatIsNotSentSpendsNoRate(t *testing.T) {
	r := newRig(t, "limit: {rate: 0.01}", nil)
	for i := range 8 {
		want := call.CauseConnect
		if i >= 5 {
			want = call.CauseBreakerOpen
		}
		require.Equal(t, want, r.do(r.request("GET", "")).Cause)
	}
}

func TestARetryDrawsOnTheSameLimit(t *testing.T) {
	var hits atomic.Int64
	r := newRig(t, "limit: {rate: 0.01}, retry: {mode: fail_and_queue}", counted(&hits, 503))
	failed := r.do(r.request("POST", "first"))
	require.False(t, r.Retry(t.Context(), r.errand(failed)), "other accounts must not be held up")
	got := r.next()
	require.Equal(t, []any{true, call.CauseRateLimited}, []any{got.Declined, got.Cause})
	require.Greater(t, got.RetryAfter, retryPatience)
	require.EqualValues(t, 1, hits.Load())
}

func TestARetryIsDroppedIfANewerWriteGoesWhileItWaits(t *testing.T) {
	var hits atomic.Int64
	r := newRig(t, "limit: {rate: 1, wait: 5s}, retry: {mode: fail_and_queue}", func(w http.ResponseWriter, _ *http.Request) {
		if hits.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	failed := r.do(r.request("PUT", "old"))
	go r.Retry(t.Context(), r.errand(failed))
	causes := []call.Cause{r.do(r.request("PUT", "new")).Cause, r.next().Cause}
	require.ElementsMatch(t, []call.Cause{"", call.CauseOvertaken}, causes)
	require.EqualValues(t, 2, hits.Load())
}

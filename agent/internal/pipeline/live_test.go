package pipeline

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const queue = "retry: {mode: fail_and_queue}"

func TestWhoOwnsAFailedCall(t *testing.T) {
	const keyed = "retry: {mode: fail_and_queue, idempotency: {header: Idempotency-Key%s}}"
	key := []string{"Idempotency-Key", "k"}
	for name, c := range map[string]struct {
		settings, method string
		headers          []string
		api              http.HandlerFunc // nil: nothing listens
		status           int
		outcome          call.Outcome
		reason           call.Reason // empty: promised
		unsealed         bool
	}{
		"manual":            {settings: "owner: a", api: answer(503, ""), status: 503, outcome: call.Transient, reason: call.ReasonManualMode},
		"fail and queue":    {settings: queue, api: answer(429, ""), status: 429, outcome: call.Transient},
		"accept and queue":  {settings: "retry: {mode: accept_and_queue}", api: answer(503, ""), status: 202, outcome: call.Transient},
		"never accept lost": {settings: "retry: {mode: accept_and_queue}", api: answer(500, ""), status: 500, outcome: call.Unknown, reason: call.ReasonUnsafe},
		"refused":           {settings: queue, status: 502, outcome: call.NotSent},
		"dropped POST":      {settings: queue, api: drop, status: 502, outcome: call.Unknown, reason: call.ReasonUnsafe},
		"dropped PUT":       {settings: queue, method: "PUT", api: drop, status: 502, outcome: call.Unknown},
		"timeout":           {settings: queue + ", timeout: 2s", api: hang, status: 504, outcome: call.Unknown, reason: call.ReasonUnsafe},
		"declared key":      {settings: fmt.Sprintf(keyed, ""), headers: key, api: drop, status: 502, outcome: call.Unknown},
		"undeclared key":    {settings: queue, headers: key, api: drop, status: 502, outcome: call.Unknown, reason: call.ReasonUnsafe},
		"key would expire":  {settings: fmt.Sprintf(keyed, ", ttl: 65s"), headers: key, api: drop, status: 502, outcome: call.Unknown, reason: call.ReasonUnsafe},
		"added key":         {settings: fmt.Sprintf(keyed, ", add: true"), api: drop, status: 502, outcome: call.Unknown},
		"duplicates":        {settings: "retry: {mode: fail_and_queue, allow_duplicates: true}", api: drop, status: 502, outcome: call.Unknown},
		"rejected":          {settings: queue, api: answer(422, ""), status: 422, outcome: call.Permanent, reason: call.ReasonRejected},
		"unauthorized":      {settings: queue, api: answer(401, ""), status: 401, outcome: call.Unauthorized, reason: call.ReasonUnauthorized},
		"method":            {settings: queue, method: "GET", api: answer(503, ""), status: 503, outcome: call.Transient, reason: call.ReasonMethod},
		"opted out":         {settings: queue, headers: []string{call.HeaderRetry, "None"}, api: answer(503, ""), status: 503, outcome: call.Transient, reason: call.ReasonOptedOut},
		"too large":         {settings: "retry: {mode: fail_and_queue, max_body: 3}", api: answer(503, ""), status: 503, outcome: call.Transient, reason: call.ReasonBodyTooLarge, unsealed: true},
		"sealing off":       {settings: "record: {seal: false}", api: answer(503, ""), status: 503, outcome: call.Transient, reason: call.ReasonNotSealed, unsealed: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c.settings, c.api)
			got := r.do(r.request(cmp.Or(c.method, "POST"), "body", c.headers...))
			require.Equal(t, c.status, got.shown.StatusCode)
			require.Equal(t, c.outcome, got.Outcome)
			require.Equal(t, c.reason, got.Reason)
			require.Equal(t, c.reason == "", got.Promised)
			require.Equal(t, map[bool]string{true: "scheduled", false: "none"}[got.Promised], got.shown.Header.Get(call.HeaderRetry))
			require.Equal(t, got.ID.String(), got.shown.Header.Get(call.HeaderCallID))
			require.Equal(t, got.Status != c.status, got.shown.Header.Get("Proxy-Status") != "")
			require.Equal(t, c.unsealed, got.Sealed == nil)
			if c.status == http.StatusAccepted {
				require.JSONEq(t, fmt.Sprintf(`{"outrigger_call_id": %q, "state": "retrying"}`, got.ID), got.body)
			}
		})
	}
}

func TestAFailedPromiseShowsTheRealFailure(t *testing.T) {
	r := newRig(t, "retry: {mode: accept_and_queue}", answer(503, "busy", call.HeaderRetry, "scheduled"))
	r.promiseErr = errors.New("disk full")
	got := r.do(r.request("POST", "body"))
	require.Equal(t, 503, got.shown.StatusCode)
	require.Equal(t, "busy", got.body)
	require.Equal(t, []string{"none"}, got.shown.Header.Values(call.HeaderRetry))
	require.False(t, got.Promised)
	require.Equal(t, call.ReasonNotPromised, got.Reason)
}

func TestAnUnreadBodyIsSealedWhole(t *testing.T) {
	var hits atomic.Int32
	r := newRig(t, queue+", breaker: {failure_threshold: 1}", func(w http.ResponseWriter, _ *http.Request) {
		hits.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	for _, cause := range []call.Cause{call.CauseStatus, call.CauseBreakerOpen} {
		body := strings.Repeat("0123456789\xff", 50_000) + string(cause)
		got := r.do(r.request("POST", body, "Expect", "100-continue", "Outrigger-Note", "x"))
		require.Equal(t, cause, got.Cause)
		require.True(t, got.Promised)
		sealed, err := r.keys.Open(got.ID, got.Sealed)
		require.NoError(t, err)
		require.True(t, body == string(sealed.Body))
		require.NotContains(t, sealed.Header, "Outrigger-Note")
		require.Equal(t, cause == call.CauseBreakerOpen, got.shown.Header.Get("Retry-After") != "")
	}
	require.EqualValues(t, 1, hits.Load())
}

func TestABrokenUploadIsNeitherSealedNorTheAPIsFault(t *testing.T) {
	for _, length := range []int64{100, -1} {
		r := newRig(t, queue, hang)
		request := r.request("PUT", "")
		request.ContentLength = length
		request.Body = io.NopCloser(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF)))
		got := r.do(request)
		require.Equal(t, call.ReasonCallerLeft, got.Reason)
		require.Nil(t, got.Sealed)
		require.False(t, got.APIFailure)
	}
}

func TestACallerThatLeavesGetsNoPromise(t *testing.T) {
	for after, counts := range map[string]bool{"1ms": true, "1h": false} {
		ctx, leave := context.WithCancel(t.Context())
		r := newRig(t, queue+", breaker: {abandoned_after: "+after+"}", func(w http.ResponseWriter, r *http.Request) {
			time.AfterFunc(5*time.Millisecond, leave)
			hang(w, r)
		})
		got := r.do(r.request("PUT", "body").WithContext(ctx))
		require.Equal(t, call.Unknown, got.Outcome)
		require.Equal(t, call.ReasonCallerLeft, got.Reason)
		require.Equal(t, counts, got.APIFailure)
	}
}

func TestACutReply(t *testing.T) {
	r := newRig(t, "retry: {mode: fail_and_queue, methods: [GET, POST]}", cut)
	write, read := r.do(r.request("POST", "body")), r.do(r.request("GET", ""))
	for _, got := range []result{write, read} {
		require.Error(t, got.readErr)
		require.Equal(t, call.CauseCutBody, got.Cause)
		require.True(t, got.APIFailure)
		require.False(t, got.Promised)
	}
	require.Equal(t, call.Delivered, write.Outcome)
	require.Equal(t, call.Unknown, read.Outcome)
	require.Equal(t, call.ReasonAnswered, read.Reason)
}

func TestAStreamThatEndsWithAnErrorEventWasCut(t *testing.T) {
	for last, cause := range map[string]call.Cause{"error": call.CauseCutBody, "message_stop": ""} {
		stream := "event: message_start\ndata: {}\n\nevent: " + last + "\ndata: {}\n\n"
		r := newRig(t, queue, func(w http.ResponseWriter, r *http.Request) {
			answer(200, stream, "Content-Type", "text/event-stream")(w, r)
			w.(http.Flusher).Flush()
		})
		got := r.do(r.request("POST", "body"))
		require.NoError(t, got.readErr)
		require.Equal(t, stream, got.body)
		require.Equal(t, cause, got.Cause)
		require.Equal(t, cause != "", got.APIFailure)
		require.Equal(t, call.Delivered, got.Outcome)
		require.False(t, got.Promised)
	}
}

func TestAnErrorEventIsSeenInACompressedStreamThatIsSearched(t *testing.T) {
	r := newRig(t, `record: {extract: {model: ["json:model"]}}`, func(w http.ResponseWriter, r *http.Request) {
		answer(200, "", "Content-Type", "text/event-stream", "Content-Encoding", "gzip")(w, r)
		zipped := gzip.NewWriter(w)
		_, _ = io.WriteString(zipped, "event: error\ndata: {}\n\n")
		_ = zipped.Close()
		w.(http.Flusher).Flush()
	})
	require.Equal(t, call.CauseCutBody, r.do(r.request("POST", "body")).Cause)
}

func TestRulesSeeTheInflatedBodyAndLeaveItAlone(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(w, `{"ok": false}`)
	require.NoError(t, w.Close())
	r := newRig(t, queue+", outcomes: [{status: [200], json: {ok: false}, outcome: transient, trips_breaker: true}]",
		answer(200, zipped.String(), "Content-Encoding", "gzip"))
	got := r.do(r.request("POST", "body"))
	require.Equal(t, call.Transient, got.Outcome)
	require.True(t, got.APIFailure)
	require.True(t, got.Promised)
	require.Equal(t, zipped.String(), got.body)
}

func TestAFailureWhoseBodyHangsIsStillPromised(t *testing.T) {
	t.Parallel()
	r := newRig(t, "retry: {mode: accept_and_queue}", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		w.(http.Flusher).Flush()
		hang(w, r)
	})
	require.Equal(t, 202, r.do(r.request("POST", "")).shown.StatusCode)
}

func TestUnlistedNamesAreCappedAndNeverAListedOne(t *testing.T) {
	var names unlistedNames
	require.Equal(t, "crm:80", names.name(newRig(t, queue, nil).Policy(), "CRM.", "80"))
	none := policy.Empty()
	for i := 1; i < maxUnlisted; i++ {
		require.NotEqual(t, otherHosts, names.name(none, fmt.Sprint("host", i), "443"))
	}
	require.Equal(t, otherHosts, names.name(none, "one-more", "443"))
	require.Equal(t, "host1", names.name(none, "Host1", "80"))
}

func TestAnOpenBreakerNeverMakesAnSDKSleepLong(t *testing.T) {
	for settings, want := range map[string][2]string{
		"":                                    {"1", "false"},
		", cooldown: 30s":                     {"1", ""},
		", cooldown: 30s, max_retry_after: 0": {"", ""},
		", max_retry_after: 20s":              {"20", "false"},
	} {
		r := newRig(t, "breaker: {failure_threshold: 1"+settings+"}", answer(503, ""))
		r.do(r.request("GET", ""))
		got := r.do(r.request("GET", ""))
		require.Equal(t, want, [2]string{got.shown.Header.Get("Retry-After"), got.shown.Header.Get("X-Should-Retry")}, settings)
		const message = "Outrigger: The API's circuit breaker is open"
		require.JSONEq(t, fmt.Sprintf(`{"status": 503, "title": "The API's circuit breaker is open", "cause": "breaker_open", "api": "crm", "id": %q,
			"ok": false, "message": %q, "error": {"type": "outrigger_breaker_open", "message": %[2]q}}`, got.ID, message), got.body)
	}
}

func TestOnlyWhatSomeoneCouldSendAgainIsSealed(t *testing.T) {
	for _, c := range []struct {
		method string
		status int
		sealed bool
	}{{"GET", 404, false}, {"HEAD", 403, false}, {"GET", 401, false}, {"GET", 503, true}, {"POST", 404, true}} {
		r := newRig(t, queue, answer(c.status, ""))
		require.Equal(t, c.sealed, r.do(r.request(c.method, "")).Sealed != nil, c)
	}
}

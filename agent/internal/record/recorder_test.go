package record

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redact"
	"github.com/outrigger-io/outrigger/shared/telemetry"
)

const callerTrace = "0af7651916cd43dd8448eb211c80319c"

func newRecorder(t testing.TB, options Options) (*Recorder, *spool.Spool) {
	s, err := spool.Open(t.TempDir(), 64<<20, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(s.Close)
	options.Spool = s
	return New(options), s
}

func capture(body string) Capture {
	return Capture{Data: []byte(body), Size: int64(len(body)), Complete: true}
}

func exchange() *Exchange {
	return &Exchange{
		Record: call.Record{
			Kind: call.KindLive, ID: call.NewID(), API: "crm", Start: time.Now(), Duration: time.Millisecond,
			Method: http.MethodPost, URL: "https://crm.test/v2/contacts", Status: http.StatusOK, Outcome: call.Delivered,
		},
		API: &policy.API{Record: policy.Record{Bodies: policy.BodiesAll, MaxBody: 64 << 10}},
		RequestHeader: http.Header{
			"Authorization": {"Bearer s3cret-header"}, "Content-Type": {"application/json"},
			"Traceparent": {"00-" + callerTrace + "-b7ad6b7169203331-01"},
		},
		ResponseHeader: http.Header{"Content-Type": {"application/json"}},
		RequestBody:    capture(`{"name":"Ann"}`),
		ResponseBody:   capture(`{"id":1}`),
	}
}

// take ships the next batch, which must be one record.
func take(t *testing.T, s *spool.Spool, lane spool.Lane) (call.Record, []byte) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	batch, err := s.Take(ctx, lane)
	require.NoError(t, err)
	defer batch.Done()
	encoded := bytes.Clone(batch.Records(0, batch.Len()))
	records, err := decodeBatch(encoded)
	require.NoError(t, err)
	require.Len(t, records, 1)
	return records[0], encoded
}

func TestNoSecretReachesTheSpoolTheCopyOrTheLog(t *testing.T) {
	var copied []byte
	logs := new(redact.LogFilter)
	recorder, s := newRecorder(t, Options{Logs: logs, Copy: func(record []byte) { copied = bytes.Clone(record) }})
	e := exchange()
	e.API.Record.Redact, e.API.Retry.RefreshHeaders = []string{"nickname"}, []string{"X-Login"}
	e.RequestHeader.Set("X-Login", "s3cret-login")
	e.Replaced = http.Header{"X-Login": {"s3cret-expired"}}
	e.URL += "?api_key=s3cret-query"
	e.Error = `Post "` + e.URL + `": bad s3cret-header`
	e.Secrets, e.Sealed = []string{"s3cret-plugin"}, []byte("envelope")
	e.RequestBody = capture(`{"nickname":"s3cret-field","name":"Ann"}`)
	e.ResponseHeader.Set("X-Seen", "s3cret-login")
	e.ResponseBody = capture(`{"message":"s3cret-header s3cret-query s3cret-plugin s3cret-field s3cret-expired"}`)
	require.NoError(t, recorder.Promise(t.Context(), e))

	got, encoded := take(t, s, spool.Urgent)
	require.NotContains(t, string(encoded), "s3cret")
	require.Equal(t, `{"nickname":"[REDACTED]","name":"Ann"}`, string(got.Request.Body))
	require.Equal(t, "https://crm.test/v2/contacts?api_key=[REDACTED]", got.URL)
	require.Equal(t, callerTrace, trace.TraceID(got.TraceID).String())
	require.Equal(t, "envelope", string(got.Sealed))
	require.True(t, got.Promised)

	copies, err := decodeBatch(copied)
	require.NoError(t, err)
	got.Sealed = nil
	require.Equal(t, []call.Record{got}, copies)

	require.Equal(t, "saw [REDACTED]", logs.Clean("saw s3cret-header"))
	recorder.Conceal(e.API, http.Header{"X-Login": {"not-yet-recorded"}})
	require.Equal(t, "saw [REDACTED]", logs.Clean("saw not-yet-recorded"))
	require.Contains(t, string(e.RequestBody.Data), "s3cret-field", "the caller's bytes are untouched")
}

func TestAPathCanBeTheSecret(t *testing.T) {
	recorder, s := newRecorder(t, Options{})
	e := exchange()
	e.API.Record.RedactPath = true
	require.NoError(t, recorder.Promise(t.Context(), e))
	got, _ := take(t, s, spool.Urgent)
	require.Equal(t, "https://crm.test/[REDACTED]", got.URL)
}

func TestWhichBodiesAreKept(t *testing.T) {
	recorder, s := newRecorder(t, Options{})
	for name, c := range map[string]struct {
		change    func(*Exchange)
		body      string
		truncated bool
	}{
		"all":               {func(*Exchange) {}, `{"id":1}`, false},
		"none":              {func(e *Exchange) { e.API.Record.Bodies = policy.BodiesNone }, "", false},
		"failures, success": {func(e *Exchange) { e.API.Record.Bodies = policy.BodiesFailures }, "", false},
		"failures, failure": {func(e *Exchange) { e.API.Record.Bodies, e.Outcome = policy.BodiesFailures, call.Permanent }, `{"id":1}`, false},
		"unlisted":          {func(e *Exchange) { e.Unlisted = true }, "", false},
		"no settings":       {func(e *Exchange) { e.API = nil }, "", false},
		"over the cap":      {func(e *Exchange) { e.API.Record.MaxBody = 4 }, `{"id`, true},
		"cut off":           {func(e *Exchange) { e.ResponseBody.Complete = false }, `{"id":1}`, true},
	} {
		e := exchange()
		e.Kind = call.KindRetry
		c.change(e)
		recorder.Record(e)
		got, _ := take(t, s, spool.Urgent)
		require.Equal(t, c.body, string(got.Response.Body), name)
		require.Equal(t, c.truncated, got.Response.Truncated, name)
		require.Equal(t, "application/json", got.Response.ContentType, name)
		require.EqualValues(t, 8, got.Response.Size, name)
	}
}

func TestOnlyPlainCallsMayBeEvicted(t *testing.T) {
	recorder, s := newRecorder(t, Options{})
	for _, kind := range []call.Kind{call.KindLive, call.KindTunnel, call.KindRetry, call.KindProbe, call.KindTransition} {
		recorder.Emit(&call.Record{Kind: kind, ID: call.NewID()})
	}
	require.Equal(t, [2]int64{spool.Urgent: 3, spool.Ordinary: 2}, s.Stats().Records)
}

func TestPromisesOnAnEphemeralDisk(t *testing.T) {
	reachable := false
	recorder, s := newRecorder(t, Options{Reachable: func(context.Context) bool { return reachable }})
	require.ErrorIs(t, recorder.Promise(t.Context(), exchange()), ErrUnreachable)
	require.Zero(t, s.Stats().Records[spool.Urgent])

	reachable = true
	started := time.Now()
	require.NoError(t, recorder.Promise(t.Context(), exchange()), "it may have shipped, so it stands")
	require.GreaterOrEqual(t, time.Since(started), ackWait)
	got, _ := take(t, s, spool.Urgent)
	require.True(t, got.Promised)
}

func TestSpans(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	recorder, _ := newRecorder(t, Options{Tracer: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("test")})
	live := exchange()
	live.URL, live.Outcome = live.URL+"?token=s3cret", call.Transient
	recorder.Record(live)
	retry := exchange()
	retry.Kind = call.KindRetry
	recorder.Record(retry)

	ended := spans.Ended()
	require.Len(t, ended, 2)
	require.Equal(t, trace.SpanKindClient, ended[0].SpanKind())
	require.Equal(t, callerTrace, ended[0].Parent().TraceID().String())
	require.Equal(t, codes.Error, ended[0].Status().Code)
	require.NotContains(t, fmt.Sprint(ended[0].Attributes()), "s3cret")
	require.Subset(t, ended[0].Attributes(), []attribute.KeyValue{attribute.String("server.address", "crm.test"), attribute.Int("server.port", 443)})

	require.False(t, ended[1].Parent().IsValid())
	require.Len(t, ended[1].Links(), 1)
	require.Equal(t, callerTrace, ended[1].Links()[0].SpanContext.TraceID().String())
}

func TestASpanNamesItsServer(t *testing.T) {
	for url, want := range map[string]string{
		"http://crm.test?to=a@b":               "crm.test 80",
		"https://[REDACTED]@crm.test:8443/%zz": "crm.test 8443",
		"https://[::1]/":                       "::1 443",
		"db.test:5432":                         "db.test 5432",
	} {
		host, port := serverOf(url)
		require.Equal(t, want, fmt.Sprint(host, " ", port))
	}
}

func TestUnlistedHostsShareOneSeries(t *testing.T) {
	metrics, err := telemetry.Start(t.Context(), "test")
	require.NoError(t, err)
	recorder, _ := newRecorder(t, Options{Meter: metrics.Meter})
	for i := range 100 {
		e := exchange()
		e.Unlisted, e.Record.API = true, fmt.Sprint("host-", i)
		recorder.Record(e)
	}
	page := httptest.NewRecorder()
	metrics.Handler.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Contains(t, page.Body.String(), `outrigger_attempts_total{api="_unlisted",cause="",kind="live",outcome="delivered"} 100`)
	require.Contains(t, page.Body.String(), `outrigger_attempt_duration_seconds_count{api="_unlisted",kind="live"} 100`)
	require.NotContains(t, page.Body.String(), "host-1")
}

// BenchmarkRecord takes a 1 KB JSON request and reply as far as the spool.
func BenchmarkRecord(b *testing.B) {
	metrics, err := telemetry.Start(b.Context(), "test")
	require.NoError(b, err)
	recorder, _ := newRecorder(b, Options{Meter: metrics.Meter})
	e := exchange()
	item := `{"id":"cus_8f3a9b2c","name":"Ann Lee","email":"ann@example.com","amount":1299,"created":"2026-01-02T03:04:05Z"},`
	e.RequestBody = capture(`{"items":[` + strings.Repeat(item, 9) + `{}]}`)
	e.ResponseBody = e.RequestBody
	b.ReportAllocs()
	for b.Loop() {
		recorder.Record(e)
	}
}

// decodeBatch reads spooled records as the collector would.
func decodeBatch(batch []byte) ([]call.Record, error) {
	return call.DecodeRequest(append(call.ExportPrefix(len(batch)), batch...))
}

package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/outrigger-io/outrigger/agent/internal/gate"
	"github.com/outrigger-io/outrigger/agent/internal/limit"
	"github.com/outrigger-io/outrigger/agent/internal/record"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// rig is a pipeline with a real gate in front of one listed API, named crm.
type rig struct {
	*Pipeline
	t          *testing.T
	api        *httptest.Server
	keys       seal.Keys
	records    chan record.Exchange
	promiseErr error
	closed     atomic.Bool         // the latest change of the breaker closed it
	first      *control.CallResult // what the collector says of any call; nil if it is away
}

// newRig takes the API's settings as the inside of a YAML flow mapping. With no handler, nothing listens.
func newRig(t *testing.T, settings string, handler http.HandlerFunc) *rig {
	r := &rig{t: t, api: httptest.NewServer(handler), records: make(chan record.Exchange, 1000)}
	t.Cleanup(r.api.Close)
	if handler == nil {
		r.api.URL = fmt.Sprintf("http://127.0.0.1:%d", testenv.FreePort(t))
	}
	text := fmt.Sprintf("version: 1\napis:\n  - {name: crm, match: [%q], %s}", r.api.URL+"/*", settings)
	pol, err := policy.Parse("test.yaml", []byte(text), func(string) (string, bool) { return "", false })
	require.NoError(t, err)
	ring, err := seal.ParseRing([]byte(seal.NewRingLine()))
	require.NoError(t, err)
	r.keys = ring.For("shop")

	log := slog.New(slog.DiscardHandler)
	breakers := gate.New(log, noop.Meter{}, func(change *call.Record) { r.closed.Store(change.Transition.To == "closed") })
	breakers.Configure(pol, "", nil)
	r.Pipeline = New(Options{Gate: breakers, Limiter: limit.New(log, noop.Meter{}, ""), Recorder: r, Collector: r, Log: log})
	r.Configure(pol, r.keys, []byte("identity"))
	r.ServeResultsAt(netip.MustParseAddrPort("127.0.0.1:1"))
	t.Cleanup(r.Close)
	t.Cleanup(func() { require.Empty(t, r.records, "an attempt was recorded twice") })
	return r
}

func (r *rig) Record(e *record.Exchange)        { r.records <- *e }
func (r *rig) Conceal(*policy.API, http.Header) {}

func (r *rig) Promise(_ context.Context, e *record.Exchange) error {
	if r.promiseErr == nil {
		r.Record(e)
	}
	return r.promiseErr
}

func (r *rig) Result(context.Context, *control.ResultRequest) (*control.CallResult, error) {
	if r.first == nil {
		return nil, errors.New("no collector")
	}
	return r.first, nil
}

func (r *rig) next() record.Exchange {
	r.t.Helper()
	select {
	case e := <-r.records:
		return e
	case <-time.After(time.Minute):
		r.t.Fatal("nothing was recorded")
		return record.Exchange{}
	}
}

// request takes header names and values in turn.
func (r *rig) request(method, body string, headers ...string) *http.Request {
	request := httptest.NewRequestWithContext(r.t.Context(), method, r.api.URL+"/orders", strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return request
}

// result is a live call as the application and the recorder saw it.
type result struct {
	record.Exchange
	shown   *http.Response
	body    string
	readErr error
}

func (r *rig) do(request *http.Request) result {
	r.t.Helper()
	response := r.Forward(request, netip.AddrPort{})
	body, err := io.ReadAll(response.Body)
	shown := *response
	shown.Header = response.Header.Clone()
	response.Body.Close()
	response.Body.Close()
	return result{Exchange: r.next(), shown: &shown, body: string(body), readErr: err}
}

func (r *rig) errand(failed result) *control.Retry {
	id := call.NewID()
	return &control.Retry{ErrandId: id[:], CallId: failed.ID[:], Api: "crm", Sealed: failed.Sealed, Attempt: 1, TimeoutMs: 60_000}
}

func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func drop(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic(http.ErrAbortHandler)
}

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func cut(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "half")
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

package day

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// world is a collector and two agents, and the day that they have been through.
type world struct {
	*harness.Collector
	db                    *harness.ClickHouse
	agents                []*harness.Agent
	vendor, other, alerts *harness.Vendor
	origin                time.Time
	steps                 []step

	over    atomic.Bool // so whatever the vendor now gets is a retry
	hanging chan struct{}
}

func start(t *testing.T) *world {
	w := &world{
		db: harness.StartClickHouse(t), vendor: harness.NewVendor(t), other: harness.NewVendor(t), alerts: harness.NewVendor(t),
		origin: time.Now().UTC().Truncate(time.Minute).Add(-dayLength - 10*time.Minute), steps: script(), hanging: make(chan struct{}),
	}
	w.vendor.Handle(w.answer)
	ring, keyring := seal.NewRingLine(), filepath.Join(t.TempDir(), "keyring")
	harness.WriteFile(t, keyring, ring)
	w.Collector = harness.StartCollector(t, harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(t, fmt.Sprintf(policyText, w.vendor.URL, w.alerts.URL)),
		Redis:      harness.StartRedis(t).URL, ClickHouse: w.db.DSN, Keyring: keyring,
	})
	address := (&relay{keys: must(seal.ParseRing([]byte(ring))).For("local"), origin: w.origin, steps: w.steps}).start(t, w.GRPC)
	for n := range 2 {
		w.agents = append(w.agents, harness.StartAgent(t, harness.AgentOptions{Collector: address, Args: []string{fmt.Sprint("--label=version=v", n)}}))
	}
	w.awaitAgents(t, `outrigger_agent_breaker_shared\S* 1`)
	return w
}

func (w *world) answer(reply http.ResponseWriter, r *http.Request) {
	s := w.steps[must(strconv.Atoi(r.URL.Query().Get("step")))]
	switch {
	case w.over.Load() && s.doomed:
		reply.WriteHeader(http.StatusBadRequest)
	case w.over.Load():
	case s.fate == fails, s.fate == notFound:
		reply.WriteHeader(must(strconv.Atoi(string(s.fate))))
	case s.fate == hangs:
		w.hanging <- struct{}{}
		<-r.Context().Done()
	case s.api == "llm":
		reply.Header().Set("Content-Type", "text/event-stream")
		for range s.output {
			fmt.Fprintf(reply, "data: {\"model\": %q, \"choices\": [{\"delta\": {\"content\": \"word\"}}]}\n\n", s.model)
		}
		if _ = http.NewResponseController(reply).Flush(); s.fate == cut {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprintf(reply, "data: {\"model\": %q, \"usage\": {\"prompt_tokens\": %d, \"completion_tokens\": %d}}\n\ndata: [DONE]\n\n", s.model, s.input, s.output)
	}
}

func (w *world) act(t *testing.T, path string, body map[string]string) {
	answer := w.Do(t, http.MethodPost, path, body)
	require.Equal(t, http.StatusOK, answer.Status, answer.Body)
}

func (w *world) awaitAgents(t *testing.T, metric string) {
	for _, agent := range w.agents {
		harness.Eventually(t, metric, func() bool {
			return regexp.MustCompile("(?m)^" + metric + "$").MatchString(harness.Send(t, nil, http.MethodGet, agent.Admin+"/metrics", "").Body)
		})
	}
}

// turnBreaker brings pay's breaker into the state that its next call needs.
func (w *world) turnBreaker(t *testing.T, last, next step) {
	const state = `outrigger_agent_breaker_state\{api="pay"\S* `
	switch {
	case last.sent() && !next.sent():
		if next.fate == forced {
			w.act(t, "/apis/pay/breaker", map[string]string{"state": "open"})
		}
		w.awaitAgents(t, state+"2")
		w.db.WaitSQL(t, "SELECT argMax(to_state, time) FROM breaker_events WHERE api = 'pay' AND scope = 'fleet'", "open")
	case !last.sent() && next.sent():
		if last.fate == refused { // in place of waiting out the cooldown
			w.act(t, "/apis/pay/breaker", map[string]string{"state": "closed"})
		}
		w.act(t, "/apis/pay/breaker", map[string]string{"state": "auto"})
		w.awaitAgents(t, state+"0")
	}
}

func (w *world) replay(t *testing.T) {
	w.act(t, "/apis/pay/pause", map[string]string{"note": "until the day is over"})
	clients, lastPay := []*http.Client{w.agents[0].Client(t), w.agents[1].Client(t)}, step{}
	for n, s := range w.steps {
		address, client := fmt.Sprintf("%s/%s/work?step=%d", w.vendor.URL, s.api, n), clients[s.carrier(n)]
		switch s.api {
		case "":
			address = fmt.Sprintf("%s/work?step=%d", w.other.URL, n)
		case "pay":
			w.turnBreaker(t, lastPay, s)
			lastPay = s
		}
		ctx, giveUp := context.WithCancel(t.Context())
		if s.fate == hangs {
			go func() { <-w.hanging; time.AfterFunc(200*time.Millisecond, giveUp) }()
		}
		request := must(http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(strconv.Itoa(n))))
		request.Header.Set("Shop", s.shop)
		if s.team != "" {
			request.Header.Set("Outrigger-Labels", "team="+s.team)
		}
		reply, err := client.Do(request)
		if err == nil {
			_, err = io.Copy(io.Discard, reply.Body)
			reply.Body.Close()
		}
		giveUp()
		require.Equal(t, s.fate == hangs || s.fate == cut, err != nil, "step %d, %+v: %v", n, s, err)
	}
	w.db.WaitSQL(t, "SELECT count() FROM calls", strconv.Itoa(len(w.steps)))
	w.over.Store(true)
	w.act(t, "/apis/pay/resume", map[string]string{})
	w.act(t, "/bulk-retries", map[string]string{"api": "crm", "status": "503"})
}

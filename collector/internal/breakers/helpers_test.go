package breakers

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/collector/internal/store/storetest"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redisconn"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

func TestMain(m *testing.M) { chtest.Main(m) }

// world is the stores that a test's collectors share.
type world struct {
	t      *testing.T
	server *testenv.RedisServer
	redis  redis.UniversalClient
	store  *archive.Archive
	admin  *admin.Admin
	api    *policy.API
	policy *policy.Policy
	name   breaker.Name // that step moves
	seq    int64
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	db := storetest.New(t)
	w := &world{t: t, name: "crm", server: testenv.Redis(t), store: archive.New(db), admin: admin.New(db)}
	w.redis = dial(t, w.server.URL)
	w.setPolicy("")
	return w
}

// setPolicy takes the keys of the breaker section, and applies to collectors started after it.
func (w *world) setPolicy(settings string) {
	p, err := policy.Parse("policy.yaml", []byte("version: 1\napis: [{name: crm, match: ['http://127.0.0.1:1/*'], breaker: {"+settings+"}}]"), nil)
	require.NoError(w.t, err)
	w.policy, w.api = p, p.API("crm")
}

func dial(t *testing.T, url string) redis.UniversalClient {
	client, err := redisconn.Open(url, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (w *world) collector(notices ...func()) (b *Breakers, stop func()) {
	b, err := New(Options{
		Log: slog.New(slog.NewTextHandler(w.t.Output(), nil)), Policy: policy.Fixed(w.policy), Archive: w.store, Admin: w.admin,
		Meter: noop.Meter{}, Redis: w.redis, RedisURL: w.server.URL,
	})
	require.NoError(w.t, err)
	for _, notice := range notices {
		b.OnPartitions(notice)
	}
	return b, background(w.t, func(ctx context.Context) { _ = b.Run(ctx) })
}

func background(t *testing.T, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { run(ctx) })
	stop = func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return stop
}

// step acts as an agent, under rules with no waiting in them.
func (w *world) step(fill func(*breaker.Step)) {
	conn := breaker.NewConn(w.redis)
	board, _, err := conn.Sync(w.t.Context(), breaker.Report{})
	require.NoError(w.t, err)
	time.Sleep(2 * time.Millisecond) // events of one epoch or override need not share its millisecond
	s := breaker.Step{Name: w.name, Gen: board.View(w.name).Gen, Rules: breaker.Rules{Threshold: 1, Trials: 1, Lease: 60_000, Alone: true}}
	fill(&s)
	w.seq++
	_, _, err = conn.Sync(w.t.Context(), breaker.Report{Reporter: "test", Seq: w.seq, Epoch: board.Epoch, Steps: []breaker.Step{s}})
	require.NoError(w.t, err)
}

func (w *world) trip() {
	w.step(func(s *breaker.Step) { s.Counts = &breaker.Counts{Failures: 1, Run: 1, RunStart: 1} })
}

func (w *world) ask() { w.step(func(s *breaker.Step) { s.Ask = "trial" }) }

func (w *world) pass() {
	w.step(func(s *breaker.Step) {
		s.Verdicts = []breaker.Verdict{{Trial: "trial", Gen: s.Gen, Result: breaker.Success}}
	})
}

// history waits for exactly these events, each as "STATE/REASON".
func (w *world) history(want ...string) (events []model.BreakerEvent) {
	w.t.Helper()
	var got []string
	for deadline := time.Now().Add(time.Minute); strings.Join(got, " ") != strings.Join(want, " "); time.Sleep(50 * time.Millisecond) {
		require.True(w.t, time.Now().Before(deadline), "the history is %v, not %v", got, want)
		var err error
		events, err = w.store.BreakerEvents(w.t.Context(), "crm", time.Unix(0, 0), time.Now().Add(time.Hour))
		require.NoError(w.t, err)
		got = nil
		for _, e := range events {
			got = append(got, string(e.To)+"/"+string(e.Reason))
		}
	}
	return events
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	require.Eventually(t, done, time.Minute, 5*time.Millisecond)
}

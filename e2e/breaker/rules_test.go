package breaker_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestRules(t *testing.T) {
	t.Parallel()
	redisURL := harness.StartRedis(t).URL
	f := startFleet(t, redisURL, map[string]string{
		"dead": "", "flaky": "", "sick": "", "hanging": "abandoned_after: 1ms",
		"trials": "cooldown: 1s, half_open_trial_calls: 2", "orphan": "cooldown: 1s", "retried": "cooldown: 1s",
	})

	t.Run("a dead API opens it on agents that saw no failure", func(t *testing.T) {
		a := f.apis["dead"]
		a.SetStatus(http.StatusInternalServerError)
		for i := range 5 {
			require.Equal(t, http.StatusInternalServerError, f.call(t, i%2, a))
		}
		f.agree(t, a, open)
		reply := harness.Send(t, f.clients[2], http.MethodGet, a.URL+"/x", "")
		require.Equal(t, http.StatusServiceUnavailable, reply.Status)
		require.NotEmpty(t, reply.Header.Get("Retry-After"))
		require.Len(t, a.Requests(), 5)
		f.history(t, a, "fleet", "failure_threshold")
		f.db.WaitSQL(t, "SELECT open_percent > 0 FROM breaker_open_7d WHERE api = 'dead'", "1")
	})

	t.Run("a vendor that hangs opens it", func(t *testing.T) {
		a := f.apis["hanging"]
		arrived := make(chan struct{}, 1)
		a.Handle(func(_ http.ResponseWriter, r *http.Request) { arrived <- struct{}{}; <-r.Context().Done() })
		harness.Eventually(t, "a refusal", func() bool {
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			go func() {
				select {
				case <-arrived:
					giveUp()
				case <-ctx.Done():
				}
			}()
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.URL+"/x", nil)
			require.NoError(t, err)
			reply, err := f.clients[0].Do(request)
			return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusServiceUnavailable
		})
		f.agree(t, a, open)
	})

	t.Run("random errors never open it", func(t *testing.T) { randomErrors(t, f, f.apis["flaky"], 1500) })

	t.Run("one sick agent opens only its own copy", func(t *testing.T) {
		a := f.apis["sick"]
		a.Handle(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/from/0" {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		for range 4 {
			require.Equal(t, http.StatusInternalServerError, f.call(t, 0, a))
		}
		harness.Eventually(t, "Redis to hear of the failures", func() bool { return fleetRun(t, redisURL, a) == 4 })
		harness.Eventually(t, "a success to end their run", func() bool { return f.call(t, 1, a) == http.StatusOK && fleetRun(t, redisURL, a) == 0 })
		require.Equal(t, http.StatusInternalServerError, f.call(t, 0, a))
		require.Equal(t, http.StatusServiceUnavailable, f.call(t, 0, a))
		f.history(t, a, "agent", "failure_threshold")
		require.Equal(t, []string{open, closed, closed}, []string{f.state(t, 0, a), f.state(t, 1, a), f.state(t, 2, a)})
		f.history(t, a, "fleet")
	})

	t.Run("half-open lets exactly the trial calls through", func(t *testing.T) {
		// A stall rightly gives a trial out again, so a round that may have had one proves nothing.
		harness.Eventually(t, "a round with two trials", func() bool {
			began := time.Now()
			trials := f.countTrials(t, f.apis["trials"])
			require.True(t, trials == 2 || time.Since(began) > shortestStall, "%d trials", trials)
			return trials == 2
		})
	})

	t.Run("retries alone close it", func(t *testing.T) {
		a := f.apis["retried"]
		a.SetStatus(http.StatusServiceUnavailable)
		for _, order := range "12345678" {
			require.Equal(t, "scheduled", harness.Send(t, f.clients[0], http.MethodPost, a.URL+"/x", string(order)).Header.Get("Outrigger-Retry"))
		}
		f.db.WaitSQL(t, "SELECT count() > 0 FROM breaker_events WHERE api = 'retried' AND scope = 'fleet'", "1")
		a.SetStatus(http.StatusOK)
		f.db.WaitSQL(t, "SELECT count() FROM calls WHERE api = 'retried' AND state = 'success'", "8")
		f.agree(t, a, closed)
		require.Len(t, a.Accepted(), 8)
	})

	t.Run("a trial whose agent is killed is given out again", func(t *testing.T) {
		a := f.apis["orphan"]
		f.trip(t, 0, a)
		f.agree(t, a, open)
		before := len(a.Requests())
		a.Handle(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/held" {
				<-r.Context().Done()
			}
		})
		var caller sync.WaitGroup
		caller.Go(func() {
			for {
				time.Sleep(20 * time.Millisecond)
				if _, err := harness.TrySend(f.clients[0], http.MethodGet, a.URL+"/held", ""); err != nil {
					return
				}
			}
		})
		harness.Eventually(t, "the trial", func() bool { return len(a.Requests()) > before })
		f.agents[0].Kill()
		caller.Wait()
		harness.Eventually(t, "a new trial", func() bool { return f.call(t, 1, a) == http.StatusOK && f.collectorState(t, a) == closed })
		f.history(t, a, "fleet", "failure_threshold", "cooldown_over", "trials_passed")
	})
}

// shortestStall is the least silence after which an agent gives up on Redis, or Redis on an agent.
const shortestStall = 2 * time.Second

// countTrials trips a breaker, has a crowd ask until it has been refused many times while the vendor holds the trials, and closes it again.
func (f *fleet) countTrials(t *testing.T, a api) int {
	f.trip(t, 0, a)
	f.agree(t, a, open)
	before, answer := len(a.Requests()), make(chan struct{})
	a.Handle(func(http.ResponseWriter, *http.Request) { <-answer })

	var refused atomic.Int64
	var callers sync.WaitGroup
	defer func() {
		close(answer)
		callers.Wait()
		harness.Eventually(t, "the trials to pass", func() bool { return f.call(t, 0, a) == http.StatusOK && f.collectorState(t, a) == closed })
		f.agree(t, a, closed)
	}()
	for i := range 100 {
		callers.Go(func() {
			for {
				select {
				case <-answer:
					return
				case <-time.After(100 * time.Millisecond):
				}
				if reply, _ := harness.TrySend(f.clients[i%agents], http.MethodGet, a.URL+"/x", ""); reply.Status == http.StatusServiceUnavailable {
					refused.Add(1)
				}
			}
		})
	}
	harness.Eventually(t, "the trials", func() bool { return len(a.Requests()) >= before+2 })
	mark := refused.Load()
	harness.Eventually(t, "more refusals", func() bool { return refused.Load() > mark+300 || len(a.Requests()) > before+2 })
	return len(a.Requests()) - before
}

// fleetRun is the number of failures that Redis holds against an API, with no success since.
func fleetRun(t *testing.T, redisURL string, a api) (failures int) {
	options, err := redis.ParseURL(redisURL)
	require.NoError(t, err)
	client := redis.NewClient(options)
	defer client.Close()
	const sum = `local m, n = redis.call('HGET', KEYS[1], ARGV[1]), 0
		for _, mark in ipairs(m and cjson.decode(m).run or {}) do n = n + mark.n end
		return n`
	failures, err = client.Eval(t.Context(), sum, []string{"outrigger:v1:breaker:{b}:machines"}, a.name).Int()
	require.NoError(t, err)
	return failures
}

// randomErrors fails one call in a hundred, and requires that every call reached the vendor.
func randomErrors(t testing.TB, f *fleet, a api, calls int64) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 1))
	a.Handle(func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if random.IntN(100) == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	before := len(a.Requests())
	var made atomic.Int64
	var callers sync.WaitGroup
	for i := range 4 * agents {
		callers.Go(func() {
			for made.Add(1) <= calls {
				if _, err := harness.TrySend(f.clients[i%agents], http.MethodGet, a.URL+"/x", ""); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
	require.EqualValues(t, calls, len(a.Requests())-before)
	f.agree(t, a, closed)
	f.history(t, a, "fleet")
}

// Package chaos_test breaks the whole system at random, and judges it by the vendor's own ledger.
package chaos_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	long        = flag.Bool("long", false, "run 1,000,000 promised calls and 1,000 faults, some of them long, and a minute's outage")
	promiseFlag = flag.Int64("promises", 0, "the least number of promised calls, in place of the run's own")
	faultFlag   = flag.Int("faults", 0, "the least number of faults, in place of the run's own")
	seed        = flag.Uint64("seed", 1, "of the faults and of the vendor's moods")
)

const (
	keyHeader   = "Request-Key" // Go's client would itself resend a call with Idempotency-Key
	shopHeader  = "X-Shop"
	orderHeader = "X-Order"
)

func policyFor(vendorURL string) string {
	return fmt.Sprintf(`
version: 1
defaults:
  breaker: {failure_threshold: 200, failure_rate: 0.99, min_calls: 500, window: 2s, cooldown: 500ms, half_open_trial_calls: 5}
  health: {interval: 1s, healthy_after: 1}
  retry: {mode: fail_and_queue, timeout: 3s, backoff: {initial: 200ms, max: 1s}}
apis:
  - {name: plain, match: ["%[1]s/plain/*"]}
  - {name: keyed, match: ["%[1]s/keyed/*"], retry: {mode: accept_and_queue, idempotency: {header: %[2]s}}}
  - {name: sdk, match: ["%[1]s/sdk/*"], retry: {idempotency: {header: %[2]s}}}
  - name: shops
    match: ["%[1]s/shops/*"]
    partition_by: ["header:%[3]s"]
    retry: {idempotency: {header: %[2]s}, refresh_headers: [Authorization]}
  - name: limited
    match: ["%[1]s/limited/*"]
    partition_by: ["header:%[3]s"]
    limit: {rate: %[5]d, wait: 200ms}
    retry: {idempotency: {header: %[2]s}}
  - name: ordered
    match: ["%[1]s/ordered/*"]
    partition_by: ["header:%[3]s"]
    retry: {idempotency: {header: %[2]s}, order_by: ["header:%[4]s"]}
  - name: bulk
    match: ["%[1]s/bulk/*"]
    outcomes: [{status: 503, outcome: transient, trips_breaker: false}] # it turns every call away once
    record: {bodies: none}
    retry: {mode: accept_and_queue, idempotency: {header: %[2]s}}
`, vendorURL, keyHeader, shopHeader, orderHeader, limitRate)
}

func TestNothingIsLostOrDoubled(t *testing.T) {
	t.Parallel()
	v := newVendor(*seed)
	server := httptest.NewServer(v)
	t.Cleanup(server.Close)
	s := startSystem(t, policyFor(server.URL))
	app := &application{system: s, vendorURL: server.URL, heard: map[int]told{}}
	c := &campaign{system: s, vendor: v, app: app, wantPromises: 300, wantFaults: 1}
	if *long {
		c.wantPromises, c.wantFaults = 1_000_000, 1000
	}
	c.wantPromises, c.wantFaults = cmp.Or(*promiseFlag, c.wantPromises), cmp.Or(*faultFlag, c.wantFaults)

	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	load.Go(func() { app.run(ctx, v) })
	defer load.Wait()
	defer stop()
	c.run()
	stop()
	load.Wait()
	for _, kill := range c.kills {
		app.doom(kill.agent, kill.at)
	}

	s.settle()
	calls := s.storedCalls(int(app.serial.Load()))
	v.mu.Lock()
	defer v.mu.Unlock()
	injected := len(c.spells)
	var stalls []spell
	for _, agent := range s.agents {
		stalls = append(stalls, c.stalls(agent.Log())...)
	}
	c.spells = append(c.spells, stalls...)
	disorder, judged := checkOrder(app.ordered, v.ledger, c.history)
	broken := slices.Concat(disorder, checkRate(v.limitedHits, c.history), checkTokens(v.ledger), check(app.heard, v.ledger, calls))
	if len(broken) > 0 {
		t.Log("faults and stalls:", c.spells)
	}
	require.Empty(t, broken[:min(len(broken), 20)], "%d in all; seed %d", len(broken), *seed)
	require.Positive(t, judged.all, "no call had to keep behind another")
	require.True(t, judged.acrossAgents > 0 || !*long, "no call had to keep behind another agent's")
	require.Positive(t, v.renewed, "no retry carried a newer token")
	require.NotEqual(t, "0", s.clickhouse.SQL(t, "SELECT count() FROM records WHERE cause = 'rate_limited'"), "no call met the limit")
	require.NotEqual(t, "0", s.clickhouse.SQL(t, "SELECT count() FROM calls WHERE reason = 'duplicate'"), "no client's retry was collapsed")
	s.clickhouse.WaitSQL(t, "SELECT sum(calls) FROM api_minutes", s.clickhouse.SQL(t, "SELECT count() FROM calls"))
	s.clickhouse.WaitSQL(t, "SELECT sum(retries) FROM api_minutes", s.clickhouse.SQL(t, "SELECT count() FROM attempts WHERE attempt > 0 AND cause != 'agent_lost'"))

	unrecorded := 0
	for serial, heard := range app.heard {
		unrecorded += max(heard.answered-calls[serial].rows, 0)
	}
	t.Logf("seed %d, %s: %d faults, %d operations, %d promised, %d held to an order (%d across agents), %d unpromised records lost to %d agent kills\n%s",
		*seed, time.Since(c.began).Round(time.Second), injected, len(app.heard), app.promised.Load(), judged.all, judged.acrossAgents, unrecorded, len(c.kills),
		s.clickhouse.SQL(t, "SELECT api, state, reason, retry_count > 0 AS retried, count() FROM calls GROUP BY ALL ORDER BY ALL"))
}

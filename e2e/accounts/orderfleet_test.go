package accounts

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/redisconn"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// The failures are one key's, so the breakers only watch. Writes carry keys, so that a collector's death ends none.
const orderPolicy = `
version: 1
defaults:
  breaker: {mode: observe}
  retry: {mode: accept_and_queue, order_by: ["path:2"], timeout: 2s, max_retries: 1000, backoff: {initial: 200ms, max: 400ms}, idempotency: {header: Idempotency-Key, add: true}}
apis:
  - {name: orders, match: ["%[1]s/orders/*"]}
  - {name: brief, match: ["%[1]s/brief/*"], retry: {max_age: 16s}}
`

// orderFleet is two collectors, and two agents of different workloads. The body of each write is its number within its key.
type orderFleet struct {
	vendor     *harness.Vendor
	redis      *testenv.RedisServer
	clickhouse *harness.ClickHouse
	collectors []*harness.Collector
	agents     []*harness.Agent
	clients    []*http.Client
	links      [2][]*toxiproxy.Proxy // from each agent to the collectors

	failing sync.Map
	made    map[string]int
}

func startOrderFleet(t *testing.T) *orderFleet {
	f := &orderFleet{vendor: harness.NewVendor(t), redis: harness.StartRedis(t), clickhouse: harness.StartClickHouse(t), made: map[string]int{}}
	f.vendor.Handle(func(w http.ResponseWriter, r *http.Request) {
		if failing, _ := f.failing.Load(path.Base(r.URL.Path)); failing == true && r.Method == http.MethodPost {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	policyFile, workloads := harness.PolicyFile(t, fmt.Sprintf(orderPolicy, f.vendor.URL)), []string{"shop", "billing"}
	for range 2 {
		f.collectors = append(f.collectors, harness.StartCollector(t, harness.CollectorOptions{
			PolicyFile: policyFile, Redis: f.redis.URL, ClickHouse: f.clickhouse.DSN, Workloads: workloads,
		}))
	}
	for i, workload := range workloads {
		for _, collector := range []*harness.Collector{f.collectors[i], f.collectors[1-i]} {
			server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
			link := toxiproxy.NewProxy(server, workload, harness.Addr(t), collector.GRPC)
			t.Cleanup(link.Stop)
			f.links[i] = append(f.links[i], link)
		}
		f.mend(t, i)
		agent := harness.StartAgent(t, harness.AgentOptions{Collector: f.links[i][0].Listen + "," + f.links[i][1].Listen, Workload: workload})
		f.agents, f.clients = append(f.agents, agent), append(f.clients, agent.Client(t))
	}
	f.clickhouse.WaitSQL(t, "SELECT count() FROM marking_agents FINAL WHERE present", "2")
	f.awaitLive(t, 0)
	return f
}

func (f *orderFleet) fail(key string, failing bool) { f.failing.Store(key, failing) }

func (f *orderFleet) cut(agent int) {
	for _, link := range f.links[agent] {
		link.Stop()
	}
}

func (f *orderFleet) mend(t *testing.T, agent int) {
	for _, link := range f.links[agent] {
		require.NoError(t, link.Start())
	}
}

func emptyRedis(t *testing.T, url string) {
	client, err := redisconn.Open(url, nil)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.FlushAll(t.Context()).Err())
}

func (f *orderFleet) write(t *testing.T, agent int, key string) harness.Response {
	f.made[key]++
	return harness.Send(t, f.clients[agent], "POST", f.vendor.URL+"/orders/"+key, strconv.Itoa(f.made[key]))
}

func (f *orderFleet) live(t *testing.T, agent int, key string) {
	t.Helper()
	require.Equal(t, http.StatusOK, f.write(t, agent, key).Status)
}

// queued makes a write that must be promised, and returns its id.
func (f *orderFleet) queued(t *testing.T, agent int, key string) string {
	t.Helper()
	reply := f.write(t, agent, key)
	require.Equal(t, http.StatusAccepted, reply.Status, "write %d of %s", f.made[key], key)
	return reply.Header.Get("Outrigger-Call-Id")
}

// failOnce is queued for a vendor that would take the very next write.
func (f *orderFleet) failOnce(t *testing.T, agent int, key string) string {
	t.Helper()
	f.fail(key, true)
	defer f.fail(key, false)
	return f.queued(t, agent, key)
}

// awaitLive waits until a key with nothing owed is sent at once.
func (f *orderFleet) awaitLive(t *testing.T, agent int) {
	t.Helper()
	harness.Eventually(t, "calls to go live", func() bool {
		f.made["idle"]++
		return f.write(t, agent, fmt.Sprint("idle", f.made["idle"])).Status == http.StatusOK
	})
}

func (f *orderFleet) awaitBehind(t *testing.T, id, ahead string, arrived bool) {
	t.Helper()
	harness.Eventually(t, id+" to be behind "+ahead, func() bool {
		var detail struct {
			Behind struct {
				ID      string
				Arrived bool
			}
		}
		err := json.Unmarshal([]byte(f.collectors[1].Do(t, "GET", "/calls/"+id, nil).Body), &detail)
		return err == nil && detail.Behind.ID == ahead && detail.Behind.Arrived == arrived
	})
}

// page returns a page of the console.
func (f *orderFleet) page(t *testing.T, path string) string {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	rest := f.collectors[0].REST
	form := url.Values{"token": {rest.Token}, "next": {path}}
	return harness.Send(t, &http.Client{Jar: jar}, "POST", rest.API+"/login", form.Encode(), "Content-Type", "application/x-www-form-urlencoded").Body
}

// numbers is the key's writes among the requests. A repeat of the one before is the same write.
func numbers(requests []harness.Request, key string) (found []int) {
	for _, r := range requests {
		if r.Method == http.MethodPost && path.Base(r.URI) == key {
			n, _ := strconv.Atoi(r.Body) // any other body is a 0, and so out of order
			found = append(found, n)
		}
	}
	return slices.Compact(found)
}

func (f *orderFleet) tried(key string) []int { return numbers(f.vendor.Requests(), key) }

// applied leaves out the repeats, which the vendor knows by their idempotency keys.
func (f *orderFleet) applied(key string) []int {
	seen := map[string]bool{}
	return numbers(slices.DeleteFunc(f.vendor.Accepted(), func(r harness.Request) bool {
		repeat := seen[r.Header.Get("Idempotency-Key")]
		seen[r.Header.Get("Idempotency-Key")] = true
		return repeat
	}), key)
}

// judge waits for the key's last write. The vendor must then have applied all but the given ones, in order.
func (f *orderFleet) judge(t *testing.T, key string, but ...int) {
	t.Helper()
	var want []int
	for n := 1; n <= f.made[key]; n++ {
		if !slices.Contains(but, n) {
			want = append(want, n)
		}
	}
	harness.Eventually(t, "the last write of "+key, func() bool { return slices.Contains(f.applied(key), f.made[key]) })
	require.Equal(t, want, f.applied(key))
}

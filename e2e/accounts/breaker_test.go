package accounts

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const shopCount = 50

const shopsPolicy = `
version: 1
alerts: [{type: webhook, url: "%[2]s", events: [breaker_opened]}]
apis:
  - name: shops
    match: ["%[1]s/*"]
    partition_by: ["header:Shop"]
    health: {interval: 0}
    breaker: {cooldown: 2s}
    retry: {mode: fail_and_queue, refresh_headers: [Authorization], max_retries: 100, backoff: {initial: 100ms, max: 200ms}}
`

// shops is two agents in front of a vendor whose first few shops are dead.
type shops struct {
	*harness.Stack
	vendor, owner *harness.Vendor
	clients       [2]*http.Client
	dead, serial  atomic.Int64
}

func startShops(t *testing.T) *shops {
	s := &shops{vendor: harness.NewVendor(t), owner: harness.NewVendor(t)}
	s.vendor.Handle(func(w http.ResponseWriter, r *http.Request) {
		if shop, _ := strconv.ParseInt(r.Header.Get("Shop"), 10, 64); shop < s.dead.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	s.Stack = harness.Up(t, fmt.Sprintf(shopsPolicy, s.vendor.URL, s.owner.URL), harness.Agents(2))
	s.clients = [2]*http.Client{s.Client(t, 0), s.Client(t, 1)}
	return s
}

// call has a new token each time. Only a POST is promised a retry.
func (s *shops) call(t *testing.T, agent int, method string, shop int) harness.Response {
	serial := s.serial.Add(1)
	return harness.Send(t, s.clients[agent], method, fmt.Sprintf("%s/orders/%d", s.vendor.URL, serial), "",
		"Shop", strconv.Itoa(shop), "Authorization", fmt.Sprintf("Bearer %d.%d", shop, serial))
}

func (s *shops) requireServed(t *testing.T, from int) {
	t.Helper()
	for shop := from; shop < shopCount; shop++ {
		for agent := range s.clients {
			require.Equal(t, http.StatusOK, s.call(t, agent, http.MethodGet, shop).Status, "shop %d", shop)
		}
	}
}

func TestBreakersOfAccounts(t *testing.T) {
	t.Parallel()
	s := startShops(t)

	t.Run("one dead account among 50", func(t *testing.T) {
		s.dead.Store(1)
		for range 20 { // for now it is the only one that is active
			s.call(t, 0, http.MethodPost, 0)
		}
		s.WaitSQL(t, "SELECT DISTINCT partition FROM breaker_events WHERE scope = 'partition'", "0")
		harness.Eventually(t, "the other agent to refuse it", func() bool {
			return strings.Contains(s.call(t, 1, http.MethodPost, 0).Body, `"partition":"0"`)
		})
		s.requireServed(t, 1)
		harness.Eventually(t, "the owner to be told", func() bool { return len(s.owner.Requests()) > 0 })
		assert.Contains(t, s.owner.Requests()[0].Body, "the breaker opened for 1 partition.")
		s.requireServed(t, 1)
		assert.Equal(t, "0\t0", s.SQL(t, "SELECT (SELECT count() FROM breaker_events WHERE scope IN ('fleet', 'agent')), max(open_seconds) FROM breaker_open_7d"))
	})

	t.Run("its backlog alone closes it", func(t *testing.T) {
		s.dead.Store(0)
		s.WaitSQL(t, "SELECT DISTINCT state FROM calls WHERE method = 'POST'", "success")
		s.WaitSQL(t, "SELECT reason FROM breaker_events WHERE scope = 'partition' ORDER BY time DESC LIMIT 1", "trials_passed")
		for _, request := range s.vendor.Requests() {
			require.True(t, strings.HasPrefix(request.Header.Get("Authorization"), "Bearer "+request.Header.Get("Shop")+"."), request.Header)
		}
	})

	t.Run("most accounts fail", func(t *testing.T) {
		s.requireServed(t, 1)
		s.dead.Store(40)
		harness.Eventually(t, "the API's breaker to open", func() bool {
			for i := range 80 {
				s.call(t, i%2, http.MethodGet, i/2)
			}
			return s.SQL(t, "SELECT count() > 0 FROM breaker_events WHERE scope = 'fleet' AND reason = 'partitions_failing'") == "1"
		})
		s.dead.Store(0)
		for i := range 2 * shopCount {
			harness.Eventually(t, "every account to recover", func() bool { return s.call(t, i%2, http.MethodGet, i/2).Status == http.StatusOK })
		}
	})
}

package accounts

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const limitedPolicy = `
version: 1
defaults:
  partition_by: ["header:X-Shop"]
  retry: {mode: fail_and_queue, backoff: {initial: 100ms}}
apis:
  - {name: rate-5, match: ["%[1]s/5/*"], limit: {rate: 5}}
  - {name: rate-50, match: ["%[1]s/50/*"], limit: {rate: 50}}
  - {name: rare, match: ["%[1]s/rare/*"], limit: {rate: 0.001, burst: 6}}
  - {name: quota, match: ["%[1]s/quota/*"], retry: {backoff: {initial: 3s}}}
`

// limitedFleet is three agents in front of one vendor.
type limitedFleet struct {
	*harness.Stack
	vendor  *harness.Vendor
	clients []*http.Client
	serial  atomic.Int64
}

// post goes through each agent in turn.
func (f *limitedFleet) post(t *testing.T, path, shop string, headers ...string) harness.Response {
	serial := int(f.serial.Add(1))
	resp, err := harness.TrySend(f.clients[serial%len(f.clients)], http.MethodPost, f.vendor.URL+path, strconv.Itoa(serial), append(headers, "X-Shop", shop)...)
	assert.NoError(t, err)
	return resp
}

func (f *limitedFleet) arrivals(shop string) (times []time.Time) {
	for _, request := range f.vendor.Requests() {
		if request.Header.Get("X-Shop") == shop {
			times = append(times, request.Time)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

func (f *limitedFleet) awaitShared(t *testing.T, shared string) {
	for _, agent := range f.Agents {
		harness.Eventually(t, "outrigger_limit_shared to be "+shared, func() bool {
			for line := range strings.Lines(harness.Send(t, nil, http.MethodGet, agent.Admin+"/metrics", "").Body) {
				if strings.HasPrefix(line, "outrigger_limit_shared") {
					return strings.HasSuffix(line, " "+shared+"\n")
				}
			}
			return false
		})
	}
}

// race runs live calls at a third of the rate against a backlog, and returns how that fell short.
func (f *limitedFleet) race(t *testing.T, rate int, shop string) (faults []string) {
	const seconds = 5
	path := fmt.Sprintf("/%d/orders", rate)
	var rush sync.WaitGroup
	var queued atomic.Int64
	for range 2 * rate { // twice as many as may wait
		rush.Go(func() {
			for queued.Load() < int64(rate*(seconds+2)) {
				if f.post(t, path, shop).Status == http.StatusTooManyRequests {
					queued.Add(1)
				}
			}
		})
	}
	rush.Wait()
	rushed := len(f.arrivals(shop))
	harness.Eventually(t, "the backlog to reach its pace", func() bool { return len(f.arrivals(shop)) > rushed+2*rate })

	var live sync.WaitGroup
	var refused atomic.Int64
	began, waits := time.Now(), make([]time.Duration, seconds*rate/3)
	for i := range waits {
		time.Sleep(3 * time.Second / time.Duration(rate))
		live.Go(func() {
			asked := time.Now()
			if f.post(t, path, shop).Status != http.StatusOK {
				refused.Add(1)
			}
			waits[i] = time.Since(asked)
		})
	}
	live.Wait()
	ended := time.Now()
	f.WaitSQL(t, fmt.Sprintf("SELECT countIf(state != 'success'), sum(retry_count) FROM calls WHERE partition = '%s'", shop),
		fmt.Sprint("0\t", queued.Load()+refused.Load()))

	times, busiest := f.arrivals(shop), 0
	before := func(at time.Time) int { n, _ := slices.BinarySearchFunc(times, at, time.Time.Compare); return n }
	for i, at := range times {
		busiest = max(busiest, before(at.Add(2*time.Second))-i)
	}
	used, longest := float64(before(ended)-before(began))/ended.Sub(began).Seconds()/float64(rate), slices.Max(waits)
	t.Logf("the busiest two seconds had %d calls; %.0f%% of the limit was used; a live call took at most %s, and %d were refused; %s retries were declined",
		busiest, 100*used, longest.Round(time.Millisecond), refused.Load(),
		f.SQL(t, "SELECT count() FROM facts WHERE kind = 'release' AND id IN (SELECT id FROM calls WHERE partition = '"+shop+"')"))
	for fault, found := range map[string]bool{
		"over the limit":          10*busiest > 22*rate,
		"live calls were refused": refused.Load() > 0, "live calls were slow": longest > 700*time.Millisecond,
		"under the limit": used < 0.8 && rate <= 5, // a busy machine cannot send retries much faster, limit or none
	} {
		if found {
			faults = append(faults, fault)
		}
	}
	return faults
}

func TestLimits(t *testing.T) {
	t.Parallel()
	f := &limitedFleet{vendor: harness.NewVendor(t)}
	f.vendor.Handle(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/quota/last":
			w.Header().Set("X-RateLimit-Remaining", "0")
			w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(time.Now().Add(30*time.Minute).Unix(), 10))
		case "/quota/busy-once":
			if len(f.arrivals(r.Header.Get("X-Shop"))) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}
	})
	f.Stack = harness.Up(t, fmt.Sprintf(limitedPolicy, f.vendor.URL), harness.Agents(3))
	for i := range 3 {
		f.clients = append(f.clients, f.Client(t, i))
	}
	f.awaitShared(t, "1")

	for _, rate := range []int{5, 50} {
		t.Run(fmt.Sprintf("a backlog uses what live calls leave of %d a second", rate), func(t *testing.T) {
			// A machine that stalls bunches the calls of one round. A limit that is wrong fails them all.
			var faults []string
			for round := range 5 {
				if faults = f.race(t, rate, fmt.Sprint("race-", rate, "-", round)); len(faults) == 0 {
					return
				}
			}
			require.Empty(t, faults)
		})
	}

	t.Run("a backlog with no room waits quietly", func(t *testing.T) {
		for range 6 {
			require.Equal(t, http.StatusOK, f.post(t, "/rare/1", "spent").Status)
		}
		refused := f.post(t, "/rare/1", "spent", "Outrigger-Retry", "none")
		require.Equal(t, http.StatusTooManyRequests, refused.Status)
		require.NotEmpty(t, refused.Header.Get("Retry-After"))
		for range 50 {
			require.Equal(t, "scheduled", f.post(t, "/rare/1", "spent").Header.Get("Outrigger-Retry"))
		}
		const ofShop = " FROM calls WHERE partition = 'spent'"
		claims := "SELECT count() FROM facts WHERE kind = 'release' AND id IN (SELECT id" + ofShop + ")"
		harness.Eventually(t, "a retry to find no room", func() bool { return f.SQL(t, claims) != "0" })
		f.WaitSQL(t, "SELECT state, reason, count(), sum(retry_count)"+ofShop+" AND state != 'success' GROUP BY ALL ORDER BY ALL",
			"failed\trate_limited\t1\t0\nretrying\trate_limited\t50\t0")

		f.post(t, "/quota/busy-once", "bystander") // its retry shows that the dispatcher has had time
		f.WaitSQL(t, "SELECT state FROM calls WHERE partition = 'bystander'", "success")
		declined, err := strconv.Atoi(f.SQL(t, claims))
		require.NoError(t, err)
		require.Less(t, declined, 10)
		require.Len(t, f.arrivals("spent"), 6)
	})

	t.Run("a success that spends the vendor's quota holds that account's retries", func(t *testing.T) {
		f.post(t, "/quota/busy-once", "held")
		require.Equal(t, http.StatusOK, f.post(t, "/quota/last", "held").Status)
		f.WaitSQL(t, "SELECT reason FROM calls WHERE partition = 'held' AND state != 'success'", "retry_after")
		f.post(t, "/quota/busy-once", "free")
		f.WaitSQL(t, "SELECT state FROM calls WHERE partition = 'free'", "success")
		require.Len(t, f.arrivals("held"), 2)
	})

	t.Run("without Redis each agent keeps to its share", func(t *testing.T) {
		require.NoError(t, syscall.Kill(f.Redis.Pid, syscall.SIGSTOP))
		t.Cleanup(func() { _ = syscall.Kill(f.Redis.Pid, syscall.SIGCONT) })
		for range 30 {
			f.post(t, "/rare/1", "alone", "Outrigger-Retry", "none")
		}
		require.Len(t, f.arrivals("alone"), 6)
		f.awaitShared(t, "0")
		require.NoError(t, syscall.Kill(f.Redis.Pid, syscall.SIGCONT))
		f.awaitShared(t, "1")
	})
}

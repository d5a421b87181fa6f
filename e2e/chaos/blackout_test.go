package chaos_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestCallsFlowWithEverythingElseDown(t *testing.T) {
	t.Parallel()
	length := time.Second
	if *long {
		length = time.Minute
	}
	vendor := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(vendor.Close)
	s := startSystem(t, policyFor(vendor.URL))

	var sent atomic.Int64
	var done atomic.Bool
	var load sync.WaitGroup
	for _, client := range s.clients {
		load.Go(func() {
			for ; !done.Load(); time.Sleep(10 * time.Millisecond) {
				serial := int(sent.Add(1))
				resp, err := harness.TrySend(client, http.MethodPost, vendor.URL+"/plain/"+strconv.Itoa(serial), payload(serial))
				assert.NoError(t, err)
				assert.Equal(t, http.StatusOK, resp.Status)
			}
		})
	}
	defer load.Wait()
	defer done.Store(true)

	servers := []server{s.clickhouse, s.redis, s.collectors[0], s.collectors[1]}
	for _, p := range servers {
		p.Kill()
	}
	from, before := time.Now(), sent.Load()
	for time.Since(from) < length || sent.Load() < before+100 {
		time.Sleep(100 * time.Millisecond)
	}
	t.Logf("%d calls during the outage", sent.Load()-before)
	for _, p := range servers {
		p.Restart()
	}
	done.Store(true)
	load.Wait()

	all := strconv.FormatInt(sent.Load(), 10)
	s.clickhouse.WaitSQL(t, "SELECT count(), uniqExact(url) FROM calls WHERE state = 'success'", all+"\t"+all)
	s.clickhouse.WaitSQL(t, "SELECT sum(calls) FROM api_minutes", all)
}

package bench

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const (
	uploads     = 200
	openers     = 16 // one alone may take longer than a connection may idle
	uploadBytes = 1 << 20
	mebibyte    = 1.048576 // in MB
)

// BenchmarkAgentBudget strains a fresh agent, with default flags, in each way that its memory budget covers.
func BenchmarkAgentBudget(b *testing.B) {
	b.Run("uploads", func(b *testing.B) {
		peak := failUploads(b) / mebibyte
		printTable(b, []string{"\tpeak MiB", fmt.Sprintf("%d failing uploads of 1 MiB\t%.0f", uploads, peak)})
		assert.Less(b, peak, 160.0)
	})
	b.Run("connections", func(b *testing.B) { assert.Less(b, holdOpen(b, (*system).plain, *openConns), 128.0) })
	b.Run("inspected", func(b *testing.B) { holdOpen(b, (*system).inspected, *openConns) })
	b.Run("tunnels", func(b *testing.B) { holdOpen(b, (*system).tunnelled, *openConns/2) }) // each takes two descriptors
}

// failUploads has a vendor take in every upload, and only then fail them all. Each must be promised.
func failUploads(b *testing.B) (peakMB float64) {
	vendor, database := harness.NewVendor(b), harness.StartClickHouse(b)
	var arrived, answered sync.WaitGroup
	arrived.Add(uploads)
	vendor.Handle(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Done()
		arrived.Wait()
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	policy := fmt.Sprintf(`{version: 1, apis: [{name: files, match: ["%s/*"], health: {interval: 0},
		retry: {mode: fail_and_queue, backoff: {initial: 12h, max: 12h}}}]}`, vendor.URL)
	collector := harness.StartCollector(b, harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(b, strings.ReplaceAll(policy, "\t", " ")), Redis: harness.StartRedis(b).URL, ClickHouse: database.DSN,
	})
	agent := harness.StartAgent(b, harness.AgentOptions{Collector: collector.GRPC})
	client := agent.Client(b)
	for range uploads {
		answered.Go(func() {
			reply, err := harness.TrySend(client, http.MethodPost, vendor.URL+"/files", strings.Repeat(rand.Text()+" text ", uploadBytes/32))
			assert.NoError(b, err)
			assert.Equal(b, "scheduled", reply.Header.Get("Outrigger-Retry"))
		})
	}
	answered.Wait()
	database.WaitSQL(b, "SELECT count() FROM calls WHERE state = 'retrying'", fmt.Sprint(uploads))
	return memoryMB(b, agent.Pid(), "VmHWM")
}

// tunnelled reaches the origin under a name that the policy does not list.
func (s *system) tunnelled() contender {
	host := strings.Replace(s.TLSOrigin, "127.0.0.1", "localhost", 1)
	return s.contender("agent", route{host: host, prefix: "/v1", connect: true, tls: trusting(s.b, s.Cert), status: http.StatusOK})
}

// holdOpen makes a call on each of many connections and leaves them open. Then each must carry another.
func holdOpen(b *testing.B, way func(*system) contender, count int) (peakMB float64) {
	s := startSystem(b)
	agent := way(s)
	requests, conns := agent.route.requests(), make([]*connection, count)
	use := func(i int) error {
		if conns[i] == nil {
			conn, err := agent.route.dial()
			if err != nil {
				return err
			}
			b.Cleanup(func() { conn.Close() })
			conns[i] = conn
		}
		reply, err := conns[i].call(requests[i%len(requests)])
		if err == nil {
			assert.Equal(b, http.StatusOK, reply.StatusCode)
		}
		return err
	}
	rows := []string{"\tRSS MB\tpeak so far"}
	for _, when := range []string{"open", "each used again"} {
		var group sync.WaitGroup
		for first := range openers {
			group.Go(func() {
				for i := first; i < count && !b.Failed(); i += openers {
					assert.NoError(b, use(i))
				}
			})
		}
		group.Wait()
		require.False(b, b.Failed())
		s.settle(0)
		peakMB = memoryMB(b, agent.pid, "VmHWM")
		rows = append(rows, fmt.Sprintf("%d connections, %s\t%.0f\t%.0f", len(conns), when, memoryMB(b, agent.pid, "VmRSS"), peakMB))
	}
	if *profileDir != "" {
		saveProfile(b, agent, "open connections", "heap")
	}
	printTable(b, rows)
	require.Zero(b, s.metric("outrigger_records_dropped_total"))
	return peakMB
}

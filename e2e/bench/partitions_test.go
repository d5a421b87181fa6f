package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const (
	wellShops, deadShops = 99_000, 1000
	defaultBudgetMB      = 256 * mebibyte
)

// BenchmarkAgentPartitions sends the same calls, each to the next shop in turn, through an agent with partition_by and one without.
func BenchmarkAgentPartitions(b *testing.B) {
	origin := startOrigin(b)
	whole := startSystemFor(b, origin).pin()
	origin.PartitionBy = "path:2"
	divided := startSystemFor(b, origin).pin()
	with, without := divided.shops("100,000 partitions, 1,000 open"), whole.shops("no partition_by")

	for divided.calls < wellShops {
		divided.settle(len(load{duration: time.Second}.run(b, with.route)))
	}
	divided.requireOfEachDeadShop(5, http.StatusInternalServerError)
	divided.database.WaitSQL(b, "SELECT uniqExact(partition) FROM breaker_events WHERE scope = 'partition' AND to_state = 'open'", fmt.Sprint(deadShops))

	compareCPU(b, load{duration: *roundTime}, with, without)
	assert.Less(b, memoryMB(b, with.pid, "VmHWM"), defaultBudgetMB)
	divided.requireOfEachDeadShop(1, http.StatusServiceUnavailable)
	divided.verify()
	require.Equal(b, fmt.Sprint(wellShops+deadShops), divided.database.SQL(b, "SELECT uniqExact(partition) FROM calls"))
}

func (s *system) shops(name string) contender {
	var next atomic.Int64
	return s.contender(name, route{
		host: s.Origin, prefix: "http://" + s.Origin + "/shops/SHOP", status: http.StatusOK,
		vary: func(request []byte) []byte {
			return bytes.Replace(request, []byte("SHOP"), fmt.Appendf(nil, "%d", 100_000+next.Add(1)%wellShops), 1)
		},
	})
}

func (s *system) requireOfEachDeadShop(calls, status int) {
	client := s.agent.Client(s.b)
	for i := range calls * deadShops {
		require.Equal(s.b, status, harness.Send(s.b, client, http.MethodGet, fmt.Sprintf("http://%s/shops/dead-%d", s.Origin, i/calls), "").Status)
		s.calls++
	}
}

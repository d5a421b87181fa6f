package bench

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// retryMode is an API whose vendor is dead.
type retryMode struct {
	API, Mode string
	status    int
}

var retryModes = []retryMode{
	{"dead-manual", "manual", http.StatusServiceUnavailable},
	{"dead-fail", "fail_and_queue", http.StatusServiceUnavailable},
	{"dead-accept", "accept_and_queue", http.StatusAccepted},
}

// system is one agent with everything on: a breaker in Redis, all bodies, a collector and ClickHouse.
type system struct {
	site
	b         *testing.B
	database  *harness.ClickHouse
	collector *harness.Collector
	agent     *harness.Agent
	calls     int // sent through the agent
}

func startSystem(b *testing.B) *system { return startSystemFor(b, startOrigin(b)) }

func startSystemFor(b *testing.B, origin site) *system {
	s := &system{site: origin, b: b, database: harness.StartClickHouse(b)}
	s.collector = harness.StartCollector(b, harness.CollectorOptions{
		PolicyFile: s.render(b, "policy.yaml"), Redis: harness.StartRedis(b).URL, ClickHouse: s.database.DSN,
	})
	// The spool is large enough to lose nothing, however far the collector falls behind.
	s.agent = harness.StartAgent(b, harness.AgentOptions{Collector: s.collector.GRPC, Args: []string{"--spool-size=8GiB", "--pprof"}})
	return s
}

func startPinnedSystem(b *testing.B) *system { return startSystem(b).pin() }

func (s *system) pin() *system {
	s.agent.Command = pinned(s.b, s.agent.Command)
	s.agent.Restart()
	return s
}

func (s *system) contender(name string, r route) contender {
	r.address = strings.TrimPrefix(s.agent.Proxy, "http://")
	return contender{name: name, pid: s.agent.Pid(), route: r, settle: s.settle, admin: s.agent.Admin}
}

func (s *system) plain() contender {
	return s.contender("agent", route{host: s.Origin, prefix: "http://" + s.Origin + "/v1", status: http.StatusOK})
}

func (s *system) inspected() contender {
	return s.contender("agent", route{host: s.TLSOrigin, prefix: "/v1", connect: true, tls: trusting(s.b, s.agent.CABundle), status: http.StatusOK})
}

// refused opens an API's breaker.
func (s *system) refused(mode retryMode) contender {
	c := s.contender("refused, "+mode.Mode, route{host: s.Dead, prefix: "http://" + s.Dead + "/" + mode.API, status: mode.status})
	client := s.agent.Client(s.b)
	harness.Eventually(s.b, "the breaker to open", func() bool {
		s.calls++
		return harness.Send(s.b, client, http.MethodGet, c.route.prefix+"/", "").Status == http.StatusServiceUnavailable
	})
	return c
}

// metric sums the series of one of the agent's metrics.
func (s *system) metric(name string) (sum float64) {
	for line := range strings.Lines(harness.Send(s.b, nil, http.MethodGet, s.agent.Admin+"/metrics", "").Body) {
		if strings.HasPrefix(line, name+"{") {
			fields := strings.Fields(line)
			sum += number(s.b, fields[len(fields)-1])
		}
	}
	return sum
}

// settle waits for the spool to empty, since shipping is part of a call's cost.
func (s *system) settle(calls int) {
	s.calls += calls
	for left := s.metric("outrigger_spool_records"); left > 0; {
		before := left
		harness.Eventually(s.b, "the spool to shrink", func() bool {
			time.Sleep(250 * time.Millisecond) // a scrape costs the agent CPU
			left = s.metric("outrigger_spool_records")
			return left < before
		})
	}
}

// verify fails the benchmark unless every call reached ClickHouse.
func (s *system) verify() {
	s.settle(0)
	require.Zero(s.b, s.metric("outrigger_records_dropped_total"))
	s.database.WaitSQL(s.b, "SELECT count() FROM calls", strconv.Itoa(s.calls))
	fmt.Printf("  all %d calls are in ClickHouse\n", s.calls)
}

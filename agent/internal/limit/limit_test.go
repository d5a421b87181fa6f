package limit

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// hourly allows six calls at once, and then none while a test lasts.
var hourly = &policy.API{Name: "crm", Limit: policy.Limit{Rate: 1.0 / 3600, Burst: 6}}

// startRedis returns a server, and the URL of a login with an agent's rights.
func startRedis(t *testing.T) (*testenv.RedisServer, string) {
	server := testenv.Redis(t, append([]string{"--user", "agent", "on", ">secret"}, breaker.AgentACL...)...)
	return server, "redis://agent:secret@" + server.Addr
}

func start(t *testing.T, url, dir string, apis ...*policy.API) *Limiter {
	l := New(slog.New(slog.DiscardHandler), noop.Meter{}, dir)
	l.Configure(&policy.Policy{APIs: apis}, url, nil)
	var running sync.WaitGroup
	running.Go(func() { _ = l.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return l
}

func awaitShared(t *testing.T, l *Limiter, shared bool) {
	require.Eventually(t, func() bool { return l.fleet.Load() != nil == shared }, time.Minute, 5*time.Millisecond)
}

// spend counts the calls that may go at once.
func spend(t *testing.T, partition call.Partition, limiters ...*Limiter) (granted int) {
	for i := range 12 {
		if limiters[i%len(limiters)].Take(t.Context(), Request{API: hourly, Partition: partition}).Granted {
			granted++
		}
	}
	return granted
}

func TestAgentsShareEachAccountsLimit(t *testing.T) {
	_, url := startRedis(t)
	a, b := start(t, url, "", hourly), start(t, url, "", hourly)
	awaitShared(t, a, true)
	awaitShared(t, b, true)
	require.Equal(t, 6, spend(t, "acme", a, b))
	require.Equal(t, 6, spend(t, "{globex}", a, b))
}

func TestARushOfCallsGetsNoMoreThanTheLimit(t *testing.T) {
	_, url := startRedis(t)
	l := start(t, url, "", hourly)
	awaitShared(t, l, true)
	var rush sync.WaitGroup
	var granted atomic.Int64
	for range 5 * mostAtOnce {
		rush.Go(func() {
			if turn := l.Take(t.Context(), Request{API: hourly}); turn.Granted && turn.fleet != nil {
				granted.Add(1)
			}
		})
	}
	rush.Wait()
	require.EqualValues(t, 6, granted.Load())
}

func TestACallerThatLeavesGivesItsSlotBack(t *testing.T) {
	_, url := startRedis(t)
	l := start(t, url, "", hourly)
	awaitShared(t, l, true)
	spend(t, "", l)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.False(t, l.Take(ctx, Request{API: hourly, Patience: 2 * time.Hour}).Granted)
	require.Eventually(t, func() bool { return l.Take(t.Context(), Request{API: hourly}).RoomIn <= time.Hour }, time.Minute, 5*time.Millisecond)
}

func TestARaisedLimitAppliesAtOnce(t *testing.T) {
	_, url := startRedis(t)
	l := start(t, url, "", hourly)
	awaitShared(t, l, true)
	spend(t, "", l)
	raised := &policy.API{Name: "crm", Limit: policy.Limit{Rate: 100}}
	require.True(t, l.Take(t.Context(), Request{API: raised, Patience: time.Second}).Granted)
}

func TestWithoutRedisAnAgentKeepsToItsShare(t *testing.T) {
	server, url := startRedis(t)
	dir := t.TempDir()
	l := start(t, url, dir, hourly)
	l.Share(&control.Sharers{Agents: map[string]uint32{"crm": 3}})
	l.Share(&control.Sharers{Agents: map[string]uint32{"crm": 1}, Partial: true})
	awaitShared(t, l, true)

	server.Freeze()
	require.Equal(t, 2, spend(t, "frozen", l))
	server.Thaw()
	awaitShared(t, l, true)
	require.Equal(t, 6, spend(t, "thawed", l))
	server.Kill()
	require.Equal(t, 2, spend(t, "down", l))
	require.Equal(t, 2, spend(t, "absent, after a restart", start(t, "", dir, hourly)))

	l.Share(&control.Sharers{Agents: map[string]uint32{"crm": 2}})
	require.Equal(t, 3, spend(t, "fewer agents", l))
}

func TestCallsThatWaitKeepTheirTimeWhenRedisIsEmptiedOrLost(t *testing.T) {
	server, url := startRedis(t)
	l := start(t, url, "", hourly)
	awaitShared(t, l, true)
	spend(t, "", l)
	_, waiting := l.ask(Request{API: hourly}, 2*time.Hour)
	require.True(t, waiting.granted)

	server.Restart()
	awaitShared(t, l, true)
	require.Zero(t, spend(t, "", l))
	server.Kill()
	require.Zero(t, spend(t, "", l))
}

func TestWithoutALimitThereIsNoConnection(t *testing.T) {
	server, url := startRedis(t)
	l := start(t, url, "", hourly)
	awaitShared(t, l, true)
	l.Configure(&policy.Policy{APIs: []*policy.API{{Name: "crm"}}}, url, nil)
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	require.Eventually(t, func() bool {
		clients, err := client.ClientList(t.Context()).Result()
		return err == nil && !strings.Contains(clients, "user=agent")
	}, time.Minute, 5*time.Millisecond)
}

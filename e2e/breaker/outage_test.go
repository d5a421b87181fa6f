package breaker_test

import (
	"net/http"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestRedisOutages(t *testing.T) {
	t.Parallel()
	server := harness.StartRedis(t)
	f := startFleet(t, server.URL, map[string]string{"well": "", "killed": "", "frozen": "", "emptied": "", "forced": ""})
	callsFlow := func(t *testing.T) {
		for i := range 30 {
			require.Equal(t, http.StatusOK, f.call(t, i%agents, f.apis["well"]))
		}
	}
	outage := func(a api, begin, end func()) func(*testing.T) {
		return func(t *testing.T) {
			begin()
			callsFlow(t)
			f.waitShared(t, false)
			callsFlow(t)
			f.trip(t, 0, a)
			require.Equal(t, closed, f.state(t, 1, a))
			end()
			f.waitShared(t, true)
			f.agree(t, a, open)
			f.history(t, a, "agent", "failure_threshold", "fleet_took_over")
			callsFlow(t)
		}
	}
	t.Run("killed", outage(f.apis["killed"], server.Kill, server.Restart))
	t.Run("frozen", outage(f.apis["frozen"], server.Freeze, server.Thaw))

	t.Run("emptied", func(t *testing.T) {
		emptied, forced := f.apis["emptied"], f.apis["forced"]
		f.trip(t, 0, emptied)
		f.override(t, forced, "open")
		f.agree(t, emptied, open)
		f.agree(t, forced, open)
		f.history(t, emptied, "fleet", "failure_threshold")

		client := redis.NewClient(&redis.Options{Addr: server.Addr})
		defer client.Close()
		require.NoError(t, client.FlushAll(t.Context()).Err())
		callsFlow(t)
		f.agree(t, emptied, closed)
		f.history(t, emptied, "fleet", "failure_threshold", "redis_emptied")

		// A restarted agent can know of the override only from Redis.
		f.agents[2].Restart()
		f.agree(t, forced, open)
		require.Equal(t, http.StatusServiceUnavailable, f.call(t, 2, forced))
		f.override(t, forced, "auto")
		f.agree(t, forced, closed)
		f.history(t, forced, "fleet", "forced", "override_cleared")
		require.Equal(t, "0\t1", f.db.SQL(t, "SELECT open_seconds, forced_open_seconds > 0 FROM breaker_open_7d WHERE api = 'forced'"))
	})
}

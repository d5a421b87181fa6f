package accounts

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestOrder(t *testing.T) {
	t.Parallel()
	f := startOrderFleet(t)

	t.Run("an outage", func(t *testing.T) {
		f.fail("outage", true)
		first := f.queued(t, 0, "outage")
		second := f.queued(t, 1, "outage")
		for i := range 6 {
			f.queued(t, i%2, "outage")
		}
		f.live(t, 1, "bystander")
		assert.Len(t, f.tried("outage"), 1, "only the first is tried while it is owed")

		f.awaitBehind(t, second, first, true)
		rest := f.collectors[0].REST
		assert.Contains(t, f.page(t, "/calls/"+second), `href="/calls/`+first+`"`)
		shown := harness.Run(t, []string{"OUTRIGGER_URL=" + rest.API, "OUTRIGGER_TOKEN=" + rest.Token}, harness.Bin(t, "outrigger"), "calls", second)
		assert.Regexp(t, `Behind +`+first, shown.Stdout, shown.Stderr)
		assert.Equal(t, "retrying\tin_order\tnot_sent\t1", f.clickhouse.SQL(t, "SELECT state, reason, outcome, next_retry_at IS NULL FROM calls WHERE id = '"+second+"'"))

		f.fail("outage", false)
		f.judge(t, "outage")
	})

	t.Run("a call that cannot be queued", func(t *testing.T) {
		f.fail("refused", true)
		f.queued(t, 0, "refused")
		url := f.vendor.URL + "/orders/refused"
		for name, reply := range map[string]harness.Response{
			"opted out": harness.Send(t, f.clients[1], "POST", url, "opted out", "Outrigger-Retry", "none"),
			"too large": harness.Send(t, f.clients[1], "POST", url, strings.Repeat("x", 2<<20)),
		} {
			assert.Equal(t, http.StatusServiceUnavailable, reply.Status, name)
			assert.Equal(t, "none", reply.Header.Get("Outrigger-Retry"), name)
			assert.Contains(t, reply.Header.Get("Proxy-Status"), "in_order", name)
		}
		assert.Equal(t, http.StatusOK, harness.Send(t, f.clients[1], "GET", url, "").Status, "a read goes")
		f.fail("refused", false)
		f.judge(t, "refused")
	})

	t.Run("a cancel lets the next go", func(t *testing.T) {
		f.fail("cancel", true)
		first := f.queued(t, 0, "cancel")
		second := f.queued(t, 1, "cancel")
		f.awaitBehind(t, second, first, true)
		require.Equal(t, http.StatusOK, f.collectors[1].Do(t, "POST", "/calls/"+first+"/cancel", struct{}{}).Status)
		harness.Eventually(t, "the second to be tried", func() bool { return len(f.tried("cancel")) == 2 })
		f.fail("cancel", false)
		f.judge(t, "cancel", 1)
	})

	t.Run("the first call's agent is cut off, and Redis is emptied", func(t *testing.T) {
		f.cut(0)
		first := f.failOnce(t, 0, "cut")
		second := f.queued(t, 1, "cut")
		f.awaitBehind(t, second, first, false)
		emptyRedis(t, f.redis.URL)
		f.queued(t, 1, "cut")
		f.awaitLive(t, 1)
		f.awaitBehind(t, second, first, false)
		f.mend(t, 0)
		f.judge(t, "cut")
	})

	t.Run("the first call's agent is dead while Redis is emptied", func(t *testing.T) {
		f.cut(0)
		f.failOnce(t, 0, "dead")
		f.agents[0].Kill()
		emptyRedis(t, f.redis.URL)
		second := f.queued(t, 1, "dead")
		harness.Eventually(t, "the second to wait for the marks", func() bool {
			return strings.Contains(f.collectors[0].Do(t, "GET", "/calls/"+second, nil).Body, "Redis was emptied")
		})
		f.mend(t, 0)
		f.agents[0].Restart()
		f.judge(t, "dead")
		f.awaitLive(t, 0)
	})

	t.Run("Redis is frozen", func(t *testing.T) {
		f.redis.Freeze()
		f.failOnce(t, 0, "frozen")
		f.queued(t, 0, "frozen")
		f.live(t, 0, "bystander")
		f.redis.Thaw()
		f.judge(t, "frozen")
		f.awaitLive(t, 0)
	})

	t.Run("a collector dies under steady traffic, which then goes live again", func(t *testing.T) {
		f.fail("steady", true)
		for range 100 {
			f.queued(t, 0, "steady")
		}
		f.fail("steady", false)
		var death sync.Once
		deadline := time.Now().Add(harness.Patience)
		for i, liveInARow := 0, 0; liveInARow < 20; i++ {
			require.True(t, time.Now().Before(deadline), "the key is still queued after %d calls", i)
			if liveInARow++; f.write(t, 0, "steady").Status != http.StatusOK {
				liveInARow = 0
			}
			if len(f.applied("steady")) > 10 {
				death.Do(f.collectors[0].Kill)
			}
		}
		f.judge(t, "steady")
	})

	t.Run("the first call is lost with its agent", func(t *testing.T) {
		f.cut(0)
		f.fail("lost", true)
		lost := harness.Send(t, f.clients[0], "POST", f.vendor.URL+"/brief/lost", "1")
		require.Equal(t, http.StatusAccepted, lost.Status)
		f.agents[0].Kill()
		f.fail("lost", false)
		next := harness.Send(t, f.clients[1], "POST", f.vendor.URL+"/brief/lost", "2")
		require.Equal(t, http.StatusAccepted, next.Status)
		harness.Eventually(t, "the second to be sent", func() bool { return fmt.Sprint(f.applied("lost")) == "[2]" })
	})
}

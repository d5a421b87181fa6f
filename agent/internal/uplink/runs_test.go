package uplink

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
)

// runner delivers the errands whose API is "ok".
type runner struct {
	Agent
	spool *spool.Spool
	did   []string
}

func (r *runner) Retry(_ context.Context, errand *control.Retry) (gated, delivered bool) {
	r.did = append(r.did, errand.GetApi())
	r.spool.Add(spool.Urgent, []byte("result"))
	return false, errand.GetApi() == "ok"
}

func (r *runner) Decline(_ *control.Retry, cause call.Cause) { r.did = append(r.did, string(cause)) }

func TestARunGoesOnOnlyWhileItMay(t *testing.T) {
	ok, stored := &control.Retry{Api: "ok"}, &control.Retry{Api: "ok", AfterStored: true}
	for name, c := range map[string]struct {
		then    []*control.Retry
		within  time.Duration
		shipped bool
		want    []string
	}{
		"a failure":         {[]*control.Retry{ok, {Api: "down"}, ok, ok}, time.Minute, false, []string{"ok", "ok", "down", "in_order", "in_order"}},
		"its time is up":    {[]*control.Retry{ok}, -time.Second, false, []string{"ok", "in_order"}},
		"a result is stuck": {[]*control.Retry{stored, ok}, 100 * time.Millisecond, false, []string{"ok", "in_order", "in_order"}},
		"results are taken": {[]*control.Retry{stored, stored}, time.Minute, true, []string{"ok", "ok", "ok"}},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := spool.Open(t.TempDir(), spool.MinSize, slog.New(slog.DiscardHandler))
			require.NoError(t, err)
			defer s.Close()
			go func() {
				for c.shipped {
					batch, err := s.Take(t.Context(), spool.Urgent)
					if err != nil {
						return
					}
					batch.Done()
				}
			}()
			u, agent := &Uplink{options: Options{Spool: s}, started: time.Now()}, &runner{spool: s}
			u.errands.ctx = t.Context()
			u.carry(agent, &control.Retry{Api: "ok", StartByMs: c.within.Milliseconds(), Then: c.then})
			require.Equal(t, c.want, agent.did)
		})
	}
}

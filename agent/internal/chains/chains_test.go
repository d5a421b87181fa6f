package chains

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redisconn"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

var ordered = &policy.Policy{APIs: []*policy.API{{Retry: policy.Retry{OrderBy: []policy.Selector{"url"}}}}}

// site is a Redis, in which the test does what a collector would.
type site struct {
	*order.Marks
	t      *testing.T
	server *testenv.RedisServer
	redis  *redis.Client
	url    string // with the agents' login
}

func newSite(t *testing.T) *site {
	s := &site{t: t, server: testenv.Redis(t)}
	s.redis = redis.NewClient(&redis.Options{Addr: s.server.Addr})
	t.Cleanup(func() { _ = s.redis.Close() })
	require.NoError(t, s.redis.ACLSetUser(t.Context(), "agent", append([]string{"on", ">secret"}, breaker.AgentACL...)...).Err())
	s.url, _ = redisconn.WithLogin(s.server.URL, "agent", "secret")
	s.Marks = order.New(s.redis)
	s.declareWhole()
	return s
}

func (s *site) state() order.State {
	state, err := s.Tend(s.t.Context(), order.State{})
	require.NoError(s.t, err)
	return state
}

func (s *site) declareWhole() {
	_, err := s.DeclareWhole(s.t.Context(), s.state())
	require.NoError(s.t, err)
}

func (s *site) await(done func() bool) {
	s.t.Helper()
	require.Eventually(s.t, done, time.Minute, 10*time.Millisecond)
}

func (s *site) last(key call.Hash) call.Place {
	chain, _ := s.Look(s.t.Context(), key)
	return chain.Last
}

type agent struct {
	*Chains
	site  *site
	spool chan struct{} // closed when it is shipped
	ended atomic.Bool
	stop  func()
}

// start runs an agent. With inherited, its spool holds promises of an earlier run.
func (s *site) start(file string, p *policy.Policy, inherited bool) *agent {
	a, empty := &agent{site: s, spool: make(chan struct{})}, make(chan struct{})
	close(empty)
	a.Chains = New(Options{
		File: file, Log: slog.New(slog.DiscardHandler), Ended: func(context.Context, uuid.UUID) bool { return a.ended.Load() },
		Shipped: func() <-chan struct{} {
			if a.Chains == nil && !inherited {
				return empty
			}
			return a.spool
		},
	})
	a.Configure(p, s.url, nil)
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = a.Run(ctx) })
	a.stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(a.stop)
	return a
}

func (s *site) agent() *agent { return s.start(filepath.Join(s.t.TempDir(), "order"), ordered, false) }

func (a *agent) free(key call.Hash) bool {
	_, free := a.Ask(a.site.t.Context(), key, call.Hash{})
	return free
}

func (a *agent) promise(key call.Hash) order.Mark {
	mark := order.Mark{Key: key, ID: call.NewID()}
	mark.Place, _ = a.Ask(a.site.t.Context(), key, call.Hash{})
	require.NoError(a.site.t, a.Join(a.site.t.Context(), mark, func() error { return nil }))
	return mark
}

func (a *agent) report() order.Agent {
	a.mu.Lock()
	name := a.named()
	a.mu.Unlock()
	return a.site.state().Agents[name]
}

func TestAMarkHoldsItsKeyOnEveryAgent(t *testing.T) {
	s, key := newSite(t), call.Hash{1}
	a, b := s.agent(), s.agent()
	ahead := order.Mark{Key: key, Place: call.PlaceAt(time.Now().Add(time.Hour)), ID: call.NewID()}
	require.NoError(t, s.Confirm(t.Context(), ahead))
	s.await(func() bool { return !a.free(key) && !b.free(key) })
	require.True(t, b.free(call.Hash{2}))

	first, second := a.promise(key), b.promise(key)
	require.Less(t, ahead.Place, first.Place, "a clock that was ahead does not put its call last")
	require.Less(t, first.Place, second.Place)

	s.await(func() bool { return s.Remove(t.Context(), ahead, first, second) == nil && a.free(key) && b.free(key) })
}

func TestAFailedPromiseLeavesNoMark(t *testing.T) {
	s, key, full := newSite(t), call.Hash{1}, errors.New("full")
	a := s.agent()
	require.ErrorIs(t, a.Join(t.Context(), order.Mark{Key: key, Place: 1}, func() error { return full }), full)
	require.Zero(t, s.last(key))
	require.True(t, a.free(key))
}

func TestALiveCallWaitsForAMovingChainToEmpty(t *testing.T) {
	s, mark := newSite(t), order.Mark{Key: call.Hash{1}, Place: 1}
	a := s.agent()
	require.NoError(t, s.Confirm(t.Context(), mark))
	require.NoError(t, s.Note(t.Context(), []order.Retry{{Key: mark.Key, Outcome: call.Delivered}}))
	require.False(t, a.free(mark.Key), "the wait is bounded")
	time.AfterFunc(2*lookAgain, func() { _ = s.Remove(t.Context(), mark) })
	require.True(t, a.free(mark.Key))
}

func TestWithoutRedisAnAgentGoesByItsOwnKeys(t *testing.T) {
	s, key, other := newSite(t), call.Hash{1}, call.Hash{2}
	a := s.agent()
	s.server.Freeze()
	require.True(t, a.free(key))
	first, second, kept := a.promise(key), a.promise(key), a.promise(other)
	require.Less(t, first.Place, second.Place)
	require.False(t, a.free(key))
	close(a.spool)
	require.False(t, a.free(key), "shipped is not ended")
	a.ended.Store(true)
	require.True(t, a.free(key))

	s.server.Thaw()
	s.await(func() bool { return s.last(other) == kept.Place })
}

func TestAnAgentThatStoodStillDoesNotBlameRedis(t *testing.T) {
	a, tries := New(Options{Shipped: func() <-chan struct{} { return nil }, Log: slog.New(slog.DiscardHandler)}), 0
	a.reached.Store(order.New(nil))
	require.True(t, a.try(t.Context(), func(ctx context.Context, _ *order.Marks) error {
		if tries++; tries == 1 {
			time.Sleep(deadline + 2*stalled)
			return context.DeadlineExceeded
		}
		return nil
	}))
	require.NotNil(t, a.reached.Load())
}

func TestAFailureThatAReportOvertookIsTriedAgainOrTold(t *testing.T) {
	for _, again := range []error{nil, context.DeadlineExceeded} {
		var log strings.Builder
		a, first := New(Options{Shipped: func() <-chan struct{} { return nil }, Log: slog.New(slog.NewTextHandler(&log, nil))}), order.New(nil)
		a.reached.Store(first)
		require.Equal(t, again == nil, a.try(t.Context(), func(_ context.Context, marks *order.Marks) error {
			if a.reached.Store(order.New(nil)); marks == first {
				return context.DeadlineExceeded
			}
			return again
		}))
		require.Equal(t, again != nil, strings.Contains(log.String(), "out of reach"))
	}
}

func TestAnEmptiedRedisQueuesEveryKeyAndIsToldOfUnshippedPromises(t *testing.T) {
	s, key := newSite(t), call.Hash{1}
	a := s.agent()
	mark := a.promise(key)
	require.NoError(t, s.redis.FlushAll(t.Context()).Err())
	s.await(func() bool { return a.report().CaughtUp == s.state().Epoch })
	require.Equal(t, mark.Place, s.last(key))
	require.False(t, a.free(call.Hash{2}))
	s.declareWhole()
	require.True(t, a.free(call.Hash{2}))
}

func TestARestartedAgentAnswersForItsSpool(t *testing.T) {
	s, file := newSite(t), filepath.Join(t.TempDir(), "order")
	before := s.start(file, ordered, false)
	mark := before.promise(call.Hash{1})
	s.await(func() bool { return s.last(mark.Key) != 0 })
	before.stop()
	require.NoError(t, s.Forget(t.Context(), before.name))
	inSpool := func() bool {
		seen, err := s.Scan(t.Context(), order.Mark{})
		return err == nil && len(seen) == 1 && seen[0].InSpool
	}

	after := s.start(file, ordered, true)
	s.await(func() bool { return len(s.state().Agents) == 1 })
	require.True(t, inSpool())
	require.Empty(t, after.report().CaughtUp)
	close(after.spool)
	s.await(func() bool { return !inSpool() && after.report().CaughtUp == s.state().Epoch })
	after.stop()
	require.Equal(t, order.Gone, after.report().CaughtUp)
}

func TestWithoutOrderByRedisIsLeftAlone(t *testing.T) {
	s, file := newSite(t), filepath.Join(t.TempDir(), "order")
	s.start(file, policy.Empty(), false).stop()
	require.NotContains(t, s.redis.ClientList(t.Context()).Val(), "user=agent")
	require.Empty(t, s.state().Agents)
	require.NoFileExists(t, file)
}

func TestRedisGoingBackBeginsAnEpoch(t *testing.T) {
	s := newSite(t)
	seen := s.state()
	seen.Now += call.Place(time.Minute.Microseconds())
	next, err := s.Tend(t.Context(), seen)
	require.NoError(t, err)
	require.NotEqual(t, seen.Epoch, next.Epoch)
	require.False(t, next.Whole)
}

func TestPlacesRiseThoughANewRedisIsBehind(t *testing.T) {
	var c clock
	c.observe(order.Chain{Now: 5e9, Whole: true})
	c.observe(order.Chain{Now: 1e9})
	require.GreaterOrEqual(t, c.now(), call.Place(5e9))
	c.observe(order.Chain{Now: 1e9, Whole: true})
	require.Less(t, c.now(), call.Place(5e9))
}

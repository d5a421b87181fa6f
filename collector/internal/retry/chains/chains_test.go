package chains_test

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/audit"
	"github.com/outrigger-io/outrigger/collector/internal/maintenance"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/chains"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/retry/storytest"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/order"
)

func TestMain(m *testing.M) { chtest.Main(m) }

// site is a collector at work, with two dispatchers, and an API that notes what it is sent.
type site struct {
	*retrytest.Rig
	places call.Place

	mu      sync.Mutex
	answers map[uuid.UUID]func(context.Context) int // any other call gets a 200
	sent    []uuid.UUID
	errands int
}

func newSite(t *testing.T) *site {
	p := storytest.Policy(t, "order_by: [url], backoff: {initial: 1ms, max: 1ms}, max_retries: 100000, idempotency: {header: Key}")
	s := &site{Rig: retrytest.New(t, p), answers: map[uuid.UUID]func(context.Context) int{}}
	keys := retrytest.Keyring(t)
	agents := s.Fleet(keys, func(ctx context.Context, retry *control.Retry) call.Record {
		id := uuid.UUID(retry.GetCallId())
		s.mu.Lock()
		answer := s.answers[id]
		if s.sent = append(s.sent, id); retry.GetStartByMs() != 0 {
			s.errands++
		}
		s.mu.Unlock()
		if answer == nil {
			return retrytest.Status(200)
		}
		return retrytest.Status(answer(ctx))
	})
	var dispatcher *dispatch.Dispatcher
	for range 2 {
		var err error
		dispatcher, err = dispatch.New(dispatch.Options{Engine: s.Engine, Log: s.Log, Fleet: agents, Keyring: keys})
		require.NoError(t, err)
		s.Go(dispatcher.Run)
	}
	people := admin.New(s.DB)
	upkeep, err := maintenance.New(maintenance.Options{Engine: s.Engine, Log: s.Log, Redis: s.Redis, Admin: people, Audit: audit.New(s.Log, people), Dispatcher: dispatcher})
	require.NoError(t, err)
	s.Go(upkeep.Run)
	s.Go((&chains.Keeper{Engine: s.Engine, Log: s.Log}).Run)
	return s
}

// chain makes n calls of a new key. Each agent's clock is a minute behind the one before.
func (s *site) chain(n int, changes ...func(*model.Row)) (rows []model.Row) {
	key := call.Hash(uuid.New())
	for i := range n {
		id := call.NewID()
		binary.BigEndian.PutUint64(id[:8], binary.BigEndian.Uint64(id[:8])-uint64(i)*60_000<<16)
		row := retrytest.PromisedRow(id)
		s.places++
		row.OrderKey, row.Place, row.Outcome, row.Cause = key, s.places, call.NotSent, call.CauseInOrder
		for _, change := range changes {
			change(&row)
		}
		rows = append(rows, row)
	}
	return rows
}

func markOf(row model.Row) order.Mark {
	return order.Mark{Key: row.OrderKey, Place: row.Place, ID: row.ID}
}

func (s *site) answer(row model.Row, status int) {
	s.answerWith(row, func(context.Context) int { return status })
}

func (s *site) answerWith(row model.Row, answer func(context.Context) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers[row.ID] = answer
}

// sentOf returns the indexes of the rows in the order of their sending, without immediate repeats.
func (s *site) sentOf(rows []model.Row) (sent []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range s.sent {
		if i := slices.IndexFunc(rows, func(row model.Row) bool { return row.ID == id }); i >= 0 {
			sent = append(sent, i)
		}
	}
	return slices.Compact(sent)
}

func (s *site) await(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out")
	}
}

func (s *site) awaitSent(t *testing.T, rows []model.Row, want ...int) {
	t.Helper()
	s.await(t, func() bool { return len(s.sentOf(rows)) >= len(want) })
	require.Equal(t, want, s.sentOf(rows))
}

func (s *site) awaitState(t *testing.T, row model.Row, want string) {
	t.Helper()
	s.await(t, func() bool {
		return s.Value("SELECT concat(state, '/', reason) FROM calls WHERE id = '"+row.ID.String()+"'") == want
	})
}

// letTimePass returns once a call of another key has come and gone, so that whatever was free to go has had its chance.
func (s *site) letTimePass(t *testing.T) {
	t.Helper()
	other := s.chain(1)
	s.Receive(other...)
	s.awaitState(t, other[0], "success/")
}

func (s *site) wait(t *testing.T, row model.Row) *model.Wait {
	wait, err := s.WaitOf(t.Context(), model.Key{ID: row.ID, Workload: row.Workload})
	require.NoError(t, err)
	return wait
}

func (s *site) awaitUnmarked(t *testing.T, row model.Row) {
	t.Helper()
	s.await(t, func() bool {
		chain, err := s.Marks.Look(t.Context(), row.OrderKey)
		return err == nil && chain.Whole && chain.Last == 0
	})
}

func (s *site) beat(t *testing.T, report order.Report) (epoch string) {
	epoch, _, err := s.Marks.Beat(t.Context(), report)
	require.NoError(t, err)
	return epoch
}

func TestChains(t *testing.T) {
	s := newSite(t)

	t.Run("a long chain drains in order and in runs, whatever the clocks say", func(t *testing.T) {
		rows := s.chain(300, func(row *model.Row) { row.Keyed = true })
		var once sync.Once
		s.answerWith(rows[20], func(context.Context) (status int) {
			status = 200
			once.Do(func() { status = 503 })
			return status
		})
		s.Receive(rows...)
		want := make([]int, len(rows))
		for i := range want {
			want[i] = i
		}
		s.awaitSent(t, rows, want...)
		s.awaitUnmarked(t, rows[0])
		s.mu.Lock()
		defer s.mu.Unlock()
		require.Len(t, s.sent, 301)
		require.Less(t, s.errands, 60)
	})

	t.Run("waiting calls gain no facts, and an end lets the next go", func(t *testing.T) {
		rows := s.chain(3)
		s.answer(rows[0], 503)
		s.Receive(rows...)
		s.awaitSent(t, rows, 0)
		s.letTimePass(t)
		require.Equal(t, "1", s.Value("SELECT toString(count()) FROM facts WHERE id = '"+rows[2].ID.String()+"'"))
		require.Equal(t, &model.Wait{Behind: rows[0].ID}, s.wait(t, rows[2]))

		refusals, err := s.Request(t.Context(), []uuid.UUID{rows[2].ID}, lifecycle.Ask{ID: call.NewID(), Single: true})
		require.NoError(t, err)
		require.NoError(t, refusals[rows[2].ID])
		s.letTimePass(t)
		s.answer(rows[0], 400)
		s.awaitSent(t, rows, 0, 1, 2)
		s.awaitState(t, rows[0], "failed/rejected")
	})

	t.Run("ended calls that are asked for together go in their old order", func(t *testing.T) {
		rows := s.chain(3, func(row *model.Row) { row.Promised, row.Reason = false, call.ReasonOptedOut })
		s.Receive(rows...)
		_, err := s.Request(t.Context(), []uuid.UUID{rows[2].ID, rows[0].ID, rows[1].ID}, lifecycle.Ask{ID: call.NewID()})
		require.NoError(t, err)
		s.awaitSent(t, rows, 0, 1, 2)
	})

	t.Run("a cancelled call holds the next until its attempt is over", func(t *testing.T) {
		rows, release := s.chain(2), make(chan struct{})
		s.answerWith(rows[0], func(ctx context.Context) int {
			select {
			case <-release:
			case <-ctx.Done():
			}
			return 503
		})
		s.Receive(rows...)
		s.awaitSent(t, rows, 0)
		require.NoError(t, s.Cancel(t.Context(), rows[0].ID, call.NewID()))
		s.letTimePass(t)
		require.Equal(t, []int{0}, s.sentOf(rows))
		close(release)
		s.awaitSent(t, rows, 0, 1)
	})

	t.Run("writes to one resource are all sent, and twins once", func(t *testing.T) {
		puts := s.chain(3, func(row *model.Row) { row.Method, row.Identity.Resource = "PUT", call.Hash{1} })
		twins := s.chain(3)
		twins[0].Identity.Operation, twins[2].Identity.Operation = call.Hash{2}, call.Hash{2}
		s.Receive(slices.Concat(puts, twins)...)
		s.awaitSent(t, puts, 0, 1, 2)
		s.awaitState(t, twins[2], "cancelled/duplicate")
		require.Equal(t, []int{0, 1}, s.sentOf(twins))
	})

	t.Run("a call waits for an earlier one that is still in a spool", func(t *testing.T) {
		rows := s.chain(8)
		s.beat(t, order.Report{Agent: "slow", Settled: 5})
		require.NoError(t, s.Marks.Hold(t.Context(), "slow", order.Held{Mark: markOf(rows[5]), Serial: 5}))
		s.Receive(slices.Concat(rows[:5], rows[6:])...)
		s.awaitState(t, rows[4], "success/")
		s.letTimePass(t)
		require.Equal(t, &model.Wait{Behind: rows[5].ID, Unarrived: true}, s.wait(t, rows[6]))
		s.Receive(rows[5])
		s.awaitSent(t, rows, 0, 1, 2, 3, 4, 5, 6, 7)
	})

	t.Run("a mark goes once its agent has shipped all that it has", func(t *testing.T) {
		rows, alone := s.chain(2), s.chain(1)
		require.NoError(t, s.Marks.Hold(t.Context(), "slow", order.Held{Mark: markOf(rows[0]), Serial: 6}, order.Held{Mark: markOf(alone[0]), Serial: 7}))
		s.Receive(rows[1])
		s.beat(t, order.Report{Agent: "slow", Settled: 8})
		s.awaitSent(t, rows, 1)
		s.awaitUnmarked(t, alone[0])
	})

	t.Run("an emptied Redis is rebuilt once the agents have caught up", func(t *testing.T) {
		held, rows := s.chain(2), s.chain(2)
		s.answer(held[0], 503)
		s.Receive(held...)
		s.beat(t, order.Report{Agent: "slow", Settled: 9})
		s.await(t, func() bool { return s.Value("SELECT toString(count()) FROM marking_agents FINAL WHERE present") == "1" })
		require.NoError(t, s.Redis.FlushAll(t.Context()).Err())
		s.Receive(rows[1])
		s.await(t, func() bool { // past the time in which unlisted agents may report
			state, err := s.Marks.Tend(t.Context(), order.State{})
			return err == nil && state.Age > 3*time.Second
		})
		require.Equal(t, &model.Wait{Rebuilding: true}, s.wait(t, rows[1]))

		s.Receive(rows[0])
		s.beat(t, order.Report{Agent: "slow", Settled: 10, CaughtUp: s.beat(t, order.Report{Agent: "slow"})})
		s.awaitSent(t, rows, 0, 1)
		chain, err := s.Marks.Look(t.Context(), held[0].OrderKey)
		require.NoError(t, err)
		require.Equal(t, held[1].Place, chain.Last)
		require.NotContains(t, s.sentOf(held), 1)

		s.Skip(4 * 24 * time.Hour)
		s.awaitState(t, held[1], "maxed_out/max_age")
		s.awaitUnmarked(t, held[0])
		require.NoError(t, s.Ledger.CompactChains(t.Context(), 0))
	})
}

package breaker

import (
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

var atOnce = Rules{Threshold: 1, Trials: 1, Lease: 60_000, Alone: true}

// mover acts as one agent.
type mover struct {
	t    *testing.T
	conn *Conn
	id   string
	seq  int64
}

func (m *mover) sync(steps ...Step) *Board {
	if m.conn.board.Epoch == "" && len(steps) > 0 {
		m.sync()
	}
	m.seq++
	board, _, err := m.conn.Sync(m.t.Context(), Report{Reporter: m.id, Seq: m.seq, Epoch: m.conn.board.Epoch, Steps: steps})
	require.NoError(m.t, err)
	return board
}

func trip(name Name) Step {
	return Step{Name: name, Rules: atOnce, Counts: &Counts{Failures: 1, Run: 1, RunStart: 1 << 42}}
}

func (m *mover) tripMany(from, to int) {
	var steps []Step
	for i := from; i < to; i++ {
		if steps = append(steps, trip(shop(i))); len(steps) == 500 || i == to-1 {
			m.sync(steps...)
			steps = nil
		}
	}
}

func shop(i int) Name { return PartitionName("shop", call.Partition(fmt.Sprint(i))) }

func twoMovers(t *testing.T) (client redis.UniversalClient, a, b *mover) {
	t.Parallel()
	client = dial(t, testenv.Redis(t).URL)
	return client, &mover{t: t, conn: NewConn(client), id: "a"}, &mover{t: t, conn: NewConn(client), id: "b"}
}

// pending is what the next sync would be sent.
func (m *mover) pending() syncReply {
	known := m.conn.board
	request := scriptRequest{Known: known.Epoch, APIs: known.apisAt, Partitions: known.partitionsAt}
	items, err := request.run(m.t.Context(), m.conn.redis, syncScript, Report{}.keys()...).StringSlice()
	require.NoError(m.t, err)
	reply, err := decodeReply(items)
	require.NoError(m.t, err)
	return reply
}

func TestAnAPIsChangeNeedsNoRead(t *testing.T) {
	client, a, b := twoMovers(t)
	subscription := client.Subscribe(t.Context(), channel)
	defer subscription.Close()
	_, err := subscription.Receive(t.Context())
	require.NoError(t, err)
	next := func() string {
		message, err := subscription.ReceiveMessage(t.Context())
		require.NoError(t, err)
		return message.Payload
	}
	caughtUp := func(payload string) bool { b.conn.hear(payload); return b.conn.CatchUp() }
	b.sync()
	require.False(t, caughtUp(next()), "a new epoch")

	for _, name := range []Name{"crm", "erp"} {
		want := a.sync(trip(name)).View(name)
		payload := next()
		require.True(t, caughtUp(payload))
		require.True(t, caughtUp(payload), "it is already known")
		require.Equal(t, want, b.conn.board.View(name))
		require.Zero(t, b.pending().APIs.Items)
	}

	a.sync(trip("missed"))
	next()
	a.sync(trip("later"))
	require.False(t, caughtUp(next()), "one was missed")
	for _, steps := range [][]Step{{trip("one"), trip("two")}, {trip(shop(1))}, {trip("three"), trip(shop(2))}} {
		b.sync()
		a.sync(steps...)
		require.False(t, caughtUp(next()), steps)
	}
	require.False(t, caughtUp("7"), "an earlier release publishes only a version")
}

func TestAChangeTravelsAlone(t *testing.T) {
	_, a, b := twoMovers(t)
	a.tripMany(0, 300)
	a.sync(trip("crm"), trip("erp"))
	b.sync()
	b.conn.Changed()

	empty := PartitionName("shop", "")
	a.sync(trip("mail"), trip(empty))
	reply := b.pending()
	require.Equal(t, []int{2, 2}, []int{reply.APIs.Items, reply.Partitions.Items})
	board := b.sync()
	for _, name := range []Name{"crm", "mail", empty, shop(7)} {
		require.Equal(t, Open, board.View(name).State, name)
	}
	require.Equal(t, Closed, board.View("shop").State)
	_, changes := b.conn.Changed()
	require.Equal(t, Changes{Names: map[Name]struct{}{empty: {}}}, changes)

	gen := a.sync(Step{Name: empty, Rules: atOnce, Ask: "trial"}).View(empty).Gen
	a.sync(Step{Name: empty, Rules: atOnce, Verdicts: []Verdict{{Trial: "trial", Gen: gen, Result: Success}}})
	require.Len(t, b.sync().Partitions.Of("shop"), 300, "a closed one is not shown")
}

func TestAMissedChangeIsRepaired(t *testing.T) {
	client, a, b := twoMovers(t)
	ctx := t.Context()
	a.sync(trip("crm"))
	b.sync()

	// A writer that keeps no ring.
	require.NoError(t, client.HSet(ctx, boardKey, "erp", `{"state":"open","gen":1}`).Err())
	require.NoError(t, client.HIncrBy(ctx, boardKey, "#version", 1).Err())
	a.sync(trip("mail"))
	require.Equal(t, Open, b.sync().View("erp").State)

	// A failover that lost the last change, and gave its version to another.
	require.NoError(t, client.HDel(ctx, boardKey, "mail").Err())
	require.NoError(t, client.HSet(ctx, apiChangesKey, "3", "3\n1\ncrm\n{}").Err())
	a.sync(trip("maps"))
	require.Equal(t, Closed, b.sync().View("mail").State)

	// More changes than the ring holds, and more partitions than are shown.
	a.tripMany(0, MaxShared+10)
	require.Len(t, b.sync().Partitions.Of("shop"), MaxShared)

	// An epoch begun by a writer that knows of no partitions.
	require.NoError(t, client.Del(ctx, boardKey).Err())
	require.NoError(t, client.HSet(ctx, boardKey, "#epoch", "next", "#born", 1, "#version", 0, "#overrides", 0).Err())
	require.Empty(t, b.sync().Partitions.All())
	require.Equal(t, Closed, b.sync(Step{Name: shop(1), Rules: atOnce}).View(shop(1)).State)
}

func TestAnOpenPartitionOutlastsItsMachine(t *testing.T) {
	client, a, _ := twoMovers(t)
	open := a.sync(trip(shop(1))).View(shop(1))
	key := partitionKey + string(shop(1))
	require.Positive(t, client.PTTL(t.Context(), key).Val())
	require.NoError(t, client.Del(t.Context(), key).Err())
	require.Equal(t, open, a.sync(Step{Name: shop(1), Forget: true, Gen: open.Gen - 1}).View(shop(1)))
	require.Empty(t, a.sync(Step{Name: shop(1), Forget: true, Gen: open.Gen}).Partitions.All())
}

func TestAnotherAgentsWellPartitionsOutvoteAFew(t *testing.T) {
	_, a, b := twoMovers(t)
	accusation := func(failing int) Step {
		step := trip("shop")
		step.Census = &Census{Failing: failing}
		return step
	}
	well := Step{Name: "shop", Rules: atOnce, Census: &Census{Well: 48}}
	b.sync(well)
	require.Equal(t, Closed, a.sync(accusation(2)).View("shop").State)
	b.sync(well)
	require.Equal(t, Open, a.sync(accusation(26)).View("shop").State, "they may be the same partitions")
}

package dispatch

import (
	"net/http"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/collector/internal/retry/storytest"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/seal"
)

func TestMain(m *testing.M) { chtest.Main(m) }

// newRig returns a dispatcher with one agent and no loop running.
func newRig(t *testing.T, retry string) (*retrytest.Rig, *Dispatcher) {
	t.Parallel()
	r := retrytest.New(t, storytest.Policy(t, retry))
	keys := retrytest.Keyring(t)
	d, err := New(Options{Engine: r.Engine, Log: r.Log, Fleet: r.Fleet(keys, nil), Keyring: keys})
	require.NoError(t, err)
	return r, d
}

// loadRound takes a round of these calls as far as their envelopes.
func loadRound(t *testing.T, d *Dispatcher, ids ...uuid.UUID) (*round, *batch) {
	p := d.Policy.Current()
	b := &batch{Dispatcher: d, policy: p, api: p.API("crm"), queue: retrytest.Queue, sender: "shop", lots: []schedule.Lot{{IDs: ids, Places: len(ids)}}}
	r := &round{Dispatcher: d, batches: []*batch{b}}
	require.NoError(t, r.load(t.Context()))
	return r, b
}

func TestARoundLoadsOnlyTheLargeCallsThatAnAgentHasRoomFor(t *testing.T) {
	r, d := newRig(t, "")
	var ids []uuid.UUID
	for _, size := range []int64{16 << 20, 16 << 20, 16 << 20, 100} {
		row := retrytest.PromisedRow(call.NewID())
		row.Request.Size = size
		r.Receive(row)
		ids = append(ids, row.ID)
	}
	r.Skip(time.Hour)
	_, b := loadRound(t, d, ids...)
	require.Len(t, b.due, 2)
	require.Equal(t, ids[3], b.due[0].ID, "the small one waits behind none of them")
	require.Len(t, b.moved, 2)
	require.False(t, b.moved[0].Ended)
}

func TestASmallWantLeavesItsShareToTheRest(t *testing.T) {
	require.Equal(t, []int{495, 0, 10, 495}, fairShares([]int{5000, 0, 10, 700}, 1000))
	require.Equal(t, []int{1, 0, 1, 0}, fairShares([]int{5000, 0, 10, 1}, 2), "those whose turn it is")
}

func TestClaimsOutlastASlowRound(t *testing.T) {
	var d Dispatcher
	require.Equal(t, control.StartWithin, d.startWithin())
	d.lastRoundTook.Store(int64(roundLimit))
	require.Greater(t, d.startWithin(), roundLimit)
}

func TestAKeyInAnotherHeaderProtectsNothing(t *testing.T) {
	r, d := newRig(t, "idempotency: {header: Idempotency-Key}")
	p := r.Policy.Current()
	b := batch{Dispatcher: d, api: p.API("crm"), queue: retrytest.Queue}
	keyedBy := func(s *storytest.Story, header string) *candidate {
		sealed, err := d.Keyring.Current().For("shop").Seal(s.Key.ID, &seal.Request{Header: http.Header{header: {"1"}}})
		require.NoError(t, err)
		return &candidate{Call: s.Call(), envelope: model.Envelope{Sealed: sealed}}
	}
	stale := storytest.Promised("POST", call.Unknown, storytest.Keyed)
	current, neverApplied := keyedBy(storytest.Promised("POST", call.Unknown, storytest.Keyed), "Idempotency-Key"), keyedBy(storytest.Promised("POST", call.Transient, storytest.Keyed), "Request-Id")
	require.Equal(t, []*candidate{current, neverApplied}, b.dropUnkeyed([]*candidate{current, keyedBy(stale, "Request-Id"), neverApplied}))

	require.Equal(t, "failed/unsafe_to_repeat", stale.Add(b.added[0]).After(0, p))
	_, err := stale.Call().Admit(lifecycle.Ask{}, b.api, time.Now())
	require.ErrorIs(t, err, lifecycle.ErrUnsafe)
}

func TestAReleaseOutlastsAnOutageAndVoidsThePresumedAttempt(t *testing.T) {
	r, d := newRig(t, "max_retries: 1, allow_duplicates: true")
	s, ctx := storytest.Promised("POST", call.Transient), t.Context()
	r.Receive(retrytest.PromisedRow(s.Key.ID))
	claim := s.Claim()
	r.Skip(time.Hour)
	require.NoError(t, r.Record(ctx, []model.Fact{claim}))
	const shown = "SELECT concat(state, ' ', toString(assumeNotNull((SELECT count() FROM attempts)))) FROM calls"
	require.Equal(t, "maxed_out 2", r.Value(shown))

	require.NoError(t, r.DB.Exec(ctx, "RENAME TABLE facts TO away"))
	failed := round{Dispatcher: d, batches: []*batch{{added: []model.Fact{lifecycle.Release(claim, call.CauseAgentBusy, r.Now(), 0)}}}}
	require.Error(t, failed.finish(ctx))
	require.Error(t, d.storeUnstored(ctx))
	require.NoError(t, r.DB.Exec(ctx, "RENAME TABLE away TO facts"))
	require.NoError(t, d.storeUnstored(ctx))
	require.Equal(t, "retrying 1", r.Value(shown))
	attempts, err := r.Archive.Attempts(ctx, s.Key, true)
	require.NoError(t, err)
	require.Len(t, attempts, 1)
}

func TestAQueueWaitsWhileItsWorkloadIsLeftOutOfTheAPI(t *testing.T) {
	d, api := &Dispatcher{Options: Options{Fleet: fleet.New(fleet.Options{})}}, *storytest.Policy(t, "").API("crm")
	api.Workloads = []string{"billing"}
	hold, _ := d.Route(retrytest.Queue, &api)
	require.Equal(t, call.ReasonUnlisted, hold.Reason)

	api.Retry.Via = "relay"
	_, sender := d.Route(retrytest.Queue, &api)
	require.Equal(t, "relay", sender)
}

package maintenance

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/audit"
	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/retry/storytest"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func TestMain(m *testing.M) { chtest.Main(m) }

func newRig(t *testing.T, retry string) (*retrytest.Rig, *Maintenance) {
	t.Parallel()
	return rigFor(t, retry)
}

func rigFor(t testing.TB, retry string) (*retrytest.Rig, *Maintenance) {
	r := retrytest.New(t, storytest.Policy(t, retry))
	dispatcher, err := dispatch.New(dispatch.Options{Engine: r.Engine, Fleet: fleet.New(fleet.Options{})})
	require.NoError(t, err)
	m, err := New(Options{Engine: r.Engine, Log: r.Log, Redis: r.Redis, Admin: admin.New(r.DB), Audit: audit.New(r.Log, admin.New(r.DB)), Dispatcher: dispatcher})
	require.NoError(t, err)
	return r, m
}

func TestAnEmptiedRedisIsRebuilt(t *testing.T) {
	r, m := newRig(t, "")
	var rows []model.Row
	for range r.Schedule.LaneSize() {
		rows = append(rows, retrytest.PromisedRow(call.NewID()))
	}
	r.Receive(rows...)
	reconciler := newReconciler(m)
	require.NoError(t, reconciler.pass(t.Context()))
	require.NoError(t, r.Redis.FlushAll(t.Context()).Err())
	require.NoError(t, reconciler.pass(t.Context()))
	sizes, err := r.Schedule.Survey(t.Context(), []model.Line{{Queue: retrytest.Queue}}, r.Now())
	require.NoError(t, err)
	require.Equal(t, len(rows), sizes[model.Line{Queue: retrytest.Queue}].Entries)
}

func TestTheSweeperFoldsOrphanedFactsAndExpiresHeldCalls(t *testing.T) {
	r, m := newRig(t, "max_age: 1h")
	orphan := storytest.Promised("POST", call.Transient)
	r.Receive(retrytest.PromisedRow(orphan.Key.ID), retrytest.PromisedRow(call.NewID()))
	require.NoError(t, r.Ledger.AppendFacts(t.Context(), orphan.Add(model.Cancel{Stamp: orphan.Next()}).Facts[1:]))
	const states = "SELECT toString(arraySort(groupArray(state))) FROM calls"
	sweeper := newSweeper(m)

	r.Skip(time.Minute)
	require.NoError(t, sweeper.pass(t.Context()))
	require.Equal(t, "['cancelled','retrying']", r.Value(states))

	r.Skip(2 * time.Hour)
	require.NoError(t, sweeper.pass(t.Context()))
	require.Equal(t, "['cancelled','maxed_out']", r.Value(states))
}

func TestOwedForgetsTheCallsThatHaveEnded(t *testing.T) {
	r, _ := newRig(t, "")
	require.NoError(t, r.DB.Exec(t.Context(), "SYSTEM STOP MERGES owed"))
	waiting, ended := retrytest.PromisedRow(call.NewID()), retrytest.PromisedRow(call.NewID())
	r.Receive(waiting, ended)
	require.NoError(t, r.Cancel(t.Context(), ended.ID, uuid.New()))
	require.NoError(t, r.Ledger.CompactOwed(t.Context(), time.Hour))
	require.Equal(t, "3", r.Value("SELECT toString(count()) FROM owed"))

	require.NoError(t, r.DB.Exec(t.Context(), "SYSTEM START MERGES owed"))
	require.NoError(t, r.Ledger.CompactOwed(t.Context(), 0))
	require.Equal(t, "['"+waiting.ID.String()+"']", r.Value("SELECT toString(groupArray(id)) FROM owed"))
}

func TestAPolicyThatCanRenewCredentialsWakesTheCallsThatWaitForThem(t *testing.T) {
	r, m := newRig(t, "")
	s := storytest.Promised("POST", call.Transient).Attempt(call.Unauthorized)
	require.NoError(t, r.Record(t.Context(), s.Facts))
	const dueSoon = "SELECT toString(due_at < now() + INTERVAL 1 HOUR) FROM owed FINAL"
	wake := m.loginWaker()
	require.NoError(t, wake(t.Context()))
	require.Equal(t, "0", r.Value(dueSoon))

	r.Policy = policy.Fixed(storytest.Policy(t, "refresh_headers: [Authorization]"))
	require.NoError(t, wake(t.Context()))
	require.Equal(t, "1", r.Value(dueSoon))
}

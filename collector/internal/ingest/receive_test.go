package ingest_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/retry/storytest"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestMain(m *testing.M) { chtest.Main(m) }

func newRig(t *testing.T, retry string) *retrytest.Rig {
	t.Parallel()
	return retrytest.New(t, storytest.Policy(t, retry))
}

func TestARedeliveredBatchIsCountedOnce(t *testing.T) {
	r := newRig(t, "")
	first, second := retrytest.PromisedRow(call.NewID()), retrytest.PromisedRow(call.NewID())
	for _, batch := range [][]model.Row{{first}, {first, second}, {second, second}} {
		r.Receive(batch...)
		_, err := r.Archive.RollUp(t.Context())
		require.NoError(t, err)
	}
	require.Equal(t, "(2,2,2)", r.Value("SELECT toString(((SELECT count() FROM calls), (SELECT count() FROM attempts), (SELECT sum(calls) FROM api_minutes)))"))
}

func TestAWorkloadCannotSpeakForAnother(t *testing.T) {
	r, s := newRig(t, ""), storytest.Promised("POST", call.Transient)
	r.Receive(retrytest.PromisedRow(s.Key.ID))
	claim := s.Claim()
	require.NoError(t, r.Record(t.Context(), s.Facts[1:]))
	const state = "SELECT toString(groupArray(state)) FROM calls WHERE workload = 'shop'"

	result := model.Row{Workload: "intruder", Record: call.Record{Kind: call.KindRetry, ID: s.Key.ID, ErrandID: claim.ClaimID, Start: s.Now, Outcome: call.Delivered}}
	twin := retrytest.PromisedRow(s.Key.ID)
	twin.Workload, twin.Outcome = "intruder", call.Delivered
	require.Equal(t, 1, r.Receive(result, twin))
	require.Equal(t, "['retrying']", r.Value(state))

	require.NoError(t, r.Cancel(t.Context(), s.Key.ID, uuid.New()))
	require.Equal(t, "['cancelled']", r.Value(state))

	result.Workload = "shop"
	require.Zero(t, r.Receive(result))
	require.Equal(t, "['success']", r.Value(state))
}

package holds

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/storetest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/redisconn"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

func TestAPartitionsPauseIsItsOwnAndFollowsItsCallsToAnotherAPI(t *testing.T) {
	client, err := redisconn.Open(testenv.Redis(t).URL, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	ctx, store := t.Context(), admin.New(storetest.New(t))
	pauses := NewPauses(store, client)
	for _, partition := range []call.Partition{"acme", "lifted"} {
		require.NoError(t, pauses.SetPartition(ctx, partition, model.Pause{API: "crm", Paused: true, Actor: "ada", Note: "moving"}))
	}
	require.NoError(t, pauses.SetPartition(ctx, "lifted", model.Pause{API: "crm"}))
	require.NoError(t, pauses.Resume(ctx, "crm", "bo", ""))
	require.Equal(t, []call.Partition{"acme"}, pauses.PausedPartitions("crm"))
	require.False(t, pauses.Status("crm").Paused)

	restarted := NewPauses(store, client)
	require.NoError(t, restarted.Bequeath(ctx, Succession{API: "crm", Heirs: []string{"sales"}}))
	require.Equal(t, []call.Partition{"acme"}, restarted.PausedPartitions("sales"))
	require.Equal(t, "moving", restarted.PartitionStatus(model.Account{API: "sales", Partition: "acme"}).Note)
}

package holds

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/collector/internal/store/storetest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redisconn"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

func TestMain(m *testing.M) { chtest.Main(m) }

func TestPauseReachesOtherCollectorsAndOutlivesRedisAndRetention(t *testing.T) {
	db, ctx, api := storetest.New(t), t.Context(), &policy.API{Name: "crm"}
	client, err := redisconn.Open(testenv.Redis(t).URL, nil)
	require.NoError(t, err)
	defer client.Close()
	first, second := NewPauses(admin.New(db), client), NewPauses(admin.New(db), client)
	require.NotEmpty(t, second.Hold(api), "retries wait until pauses are known")
	go func() { _ = second.Run(ctx, slog.New(slog.DiscardHandler)) }()

	require.NoError(t, first.Resume(ctx, "crm", "nobody", ""))
	require.NoError(t, first.Pause(ctx, "crm", "bo", ""))
	require.NoError(t, second.Resume(ctx, "crm", "bo", ""))
	require.NoError(t, first.Pause(ctx, "crm", "ada", "do not resume"))
	require.NoError(t, first.Pause(ctx, "crm", "cy", ""))
	require.Eventually(t, func() bool { return second.Hold(api) == call.ReasonPaused }, time.Minute, 10*time.Millisecond)

	require.NoError(t, client.FlushAll(ctx).Err())
	require.NoError(t, archive.New(db).RetainHealth(ctx, time.Now().Add(time.Hour)))
	restarted := NewPauses(admin.New(db), client)
	_, err = restarted.latest.Reload(ctx)
	require.NoError(t, err)
	require.Equal(t, "ada", restarted.Status("crm").Actor)
	require.Equal(t, "do not resume", restarted.Status("crm").Note)
	var shown string
	require.NoError(t, db.QueryRow(ctx, "SELECT toString(groupArray((kind, previous, state))) FROM health_events").Scan(&shown))
	require.Equal(t, "[('pause','resumed','paused')]", shown)
}

package maintenance

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/collector/internal/store/storetest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func daysAgo(days int, promised bool) model.Row {
	id, ms := call.NewID(), time.Now().AddDate(0, 0, -days).UnixMilli()
	for i := range 6 {
		id[i] = byte(ms >> (40 - 8*i))
	}
	row := retrytest.PromisedRow(id)
	row.Promised = promised
	return row
}

const recordsOnDisk = "SELECT toString(sum(rows)) FROM system.parts WHERE database = currentDatabase() AND table = 'records' AND active"

// startWith returns the pass of a collector that has just started with this retention.
func startWith(t *testing.T, m *Maintenance, retention string) func() error {
	p, err := policy.Parse("policy.yaml", []byte("retention: "+retention), nil)
	require.NoError(t, err)
	m.Policy = policy.Fixed(p)
	duties := m.retentionDuties()
	return func() error {
		for _, d := range duties {
			if err := d.pass(t.Context()); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestRetentionSparesCallsOwedOrLatelyEnded(t *testing.T) {
	r, m := newRig(t, "")
	ended := daysAgo(45, true)
	r.Receive(daysAgo(50, false), ended, daysAgo(40, false), daysAgo(40, true), daysAgo(1, false))
	require.NoError(t, r.Cancel(t.Context(), ended.ID, uuid.New()))
	require.NoError(t, r.Archive.InsertRows(t.Context(), []model.Row{daysAgo(35, true)}), "a promise whose facts are on their way")
	require.NoError(t, second(r.Archive.RollUp(t.Context())))

	require.NoError(t, startWith(t, m, "{rollups: 30d}")())
	require.Equal(t, "1", r.Value("SELECT toString(sum(calls)) FROM api_minutes"))
	require.Equal(t, "['cancelled','retrying','retrying','failed']", r.Value("SELECT toString(groupArray(state)) FROM (SELECT state FROM calls ORDER BY created_at)"))
	require.Equal(t, "4", r.Value(recordsOnDisk))

	r.Skip(31 * 24 * time.Hour)
	require.NoError(t, startWith(t, m, "{rollups: 30d}")())
	require.Equal(t, "2", r.Value(recordsOnDisk))
	require.Equal(t, "1", r.Value("SELECT toString(uniqExact(id)) FROM facts"))
}

func TestMaskedCallsLeaveTheDisk(t *testing.T) {
	r, m := newRig(t, "")
	r.Receive(daysAgo(50, false), daysAgo(40, false), daysAgo(40, true), daysAgo(40, false))
	require.NoError(t, r.DB.Exec(t.Context(), "DELETE FROM records WHERE state != 'retrying'"))
	require.NotEqual(t, "1", r.Value(recordsOnDisk))
	require.NoError(t, startWith(t, m, "{}")())
	require.Equal(t, "1", r.Value(recordsOnDisk))
	require.Equal(t, "retrying", r.Value("SELECT state FROM calls"))
}

func TestADayIsDroppedWhateverItsSize(t *testing.T) {
	t.Parallel()
	db := storetest.At(t, chtest.DSN(t)+"?max_partition_size_to_drop=1")
	history := archive.New(db)
	require.NoError(t, history.InsertRows(t.Context(), []model.Row{daysAgo(40, false)}))
	require.ErrorContains(t, db.Exec(t.Context(), "ALTER TABLE records DROP PARTITION ALL"), "359")
	require.NoError(t, history.RetainCalls(t.Context(), time.Now().AddDate(0, 0, -30)))
	var left string
	require.NoError(t, db.QueryRow(t.Context(), recordsOnDisk).Scan(&left))
	require.Equal(t, "0", left)
}

func TestAShortenedRetentionWaitsADay(t *testing.T) {
	r, m := newRig(t, "")
	r.Receive(daysAgo(20, false), daysAgo(8, false))
	for i, step := range []struct {
		after            time.Duration
		retention        string
		calls, announced int
	}{
		{0, "30d", 2, 0},
		{48 * time.Hour, "1d", 2, 1}, // time in which no collector ran is no notice
		{23 * time.Hour, "1d", 2, 1},
		{0, "30d", 2, 1}, // undone in time
		{2 * time.Hour, "15d", 2, 2},
		{23 * time.Hour, "15d", 2, 2},
		{2 * time.Hour, "2d", 1, 3}, // 15d is in force, and 2d gets a day of its own
		{25 * time.Hour, "2d", 0, 3},
	} {
		r.Skip(step.after)
		require.NoError(t, startWith(t, m, "{calls: "+step.retention+"}")())
		require.Equal(t, fmt.Sprint(step.calls), r.Value(recordsOnDisk), "step %d", i)
		require.Equal(t, fmt.Sprint(step.announced), r.Value("SELECT toString(count()) FROM audit WHERE action = 'retention_shortened'"), "step %d", i)
	}
	require.Contains(t, r.Value("SELECT argMax(detail, time) FROM audit"), "retention.calls goes from 15d to 2d at ")
}

func TestARetentionShortenedAtAnUpgradeWaitsToo(t *testing.T) {
	r, m := newRig(t, "")
	r.Receive(daysAgo(20, false))
	require.NoError(t, m.Admin.PutAudit(t.Context(), model.AuditEntry{ID: uuid.New(), Time: time.Now(), Action: model.ActionPolicyChange, Target: "earlier"}))
	pass := startWith(t, m, "{calls: 7d}")
	require.NoError(t, pass())
	require.Equal(t, "1", r.Value(recordsOnDisk))
	r.Skip(25 * time.Hour)
	require.NoError(t, pass())
	require.Equal(t, "0", r.Value(recordsOnDisk))
}

func TestAFailedRemovalIsNoRecovery(t *testing.T) {
	r, m := newRig(t, "")
	tries, failure := 0, context.DeadlineExceeded
	calls := retainer{
		Maintenance: m, kind: "calls", wanted: func(r policy.Retention) time.Duration { return r.Calls },
		remove: func(context.Context, time.Time) error { tries++; return failure },
	}
	require.Error(t, calls.pass(t.Context()))
	failure = nil
	require.Error(t, calls.pass(t.Context()), "nothing has been removed since")
	r.Skip(removeAgain)
	require.NoError(t, calls.pass(t.Context()))
	require.NoError(t, calls.pass(t.Context()))
	require.Equal(t, 2, tries)
}

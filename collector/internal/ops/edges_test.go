package ops

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Each call is alone in its part, so an index that misjudges the part loses the call.
func TestCallsAtTheEdgesOfAMinuteAreCounted(t *testing.T) {
	t.Parallel()
	f, minute := newFixture(t), time.Date(2026, 3, 1, 23, 59, 0, 0, time.UTC)
	for _, offset := range []time.Duration{0, time.Millisecond, 59 * time.Second, 59_001 * time.Millisecond, time.Minute - 1} {
		at := minute.Add(offset)
		f.insert(t, attempt(at, 200))
		require.NoError(t, second(f.o.Archive.RollUp(t.Context())))
		for _, end := range []time.Time{minute.Add(time.Millisecond), minute.Add(1500 * time.Millisecond), minute.Add(time.Minute)} {
			traffic, err := f.o.Archive.Traffic(t.Context(), minute, end)
			require.NoError(t, err)
			require.Len(t, traffic, 1, "a call at %s, read up to %s", at, end)
			require.EqualValues(t, 1, traffic[0].Calls)
		}
		before, err := f.o.Archive.Traffic(t.Context(), minute.Add(-time.Minute), minute)
		require.NoError(t, err)
		require.Empty(t, before)
		minute = minute.AddDate(0, 0, 1)
	}
}

func TestRetentionDropsADayWhoseOnlyCallIsInItsLastSecond(t *testing.T) {
	t.Parallel()
	f, midnight := newFixture(t), time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	f.insert(t, attempt(midnight.Add(-time.Millisecond), 200), attempt(midnight.Add(2*time.Hour), 200))
	require.NoError(t, f.o.Archive.RetainCalls(t.Context(), midnight.Add(time.Hour)))
	require.EqualValues(t, 1, f.count(t, "records SETTINGS apply_deleted_mask = 0"))
}

func TestAMinuteIsCountedAgainWhenItGainsACall(t *testing.T) {
	t.Parallel()
	f, at := newFixture(t), time.Now()
	for calls := range 5 {
		f.insert(t, attempt(at, 200))
		require.NoError(t, second(f.o.Archive.RollUp(t.Context())))
		require.EqualValues(t, 1, f.count(t, fmt.Sprintf("api_minutes WHERE calls = %d", calls+1)))
	}
}

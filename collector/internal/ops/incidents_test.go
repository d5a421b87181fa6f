package ops

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/maintenance"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestAnIncidentIsToldInOrder(t *testing.T) {
	t.Parallel()
	f, ctx, zero := newFixture(t), as(t, model.Operator), time.Time{}
	start := time.Now().Add(-90 * time.Second).Truncate(time.Second).UTC()
	trace := func(rows ...model.Row) wire.Incident {
		f.insert(t, rows...)
		require.NoError(t, second(f.o.Archive.RollUp(ctx)))
		require.NoError(t, second(maintenance.TraceOutages(ctx, f.o.Archive, f.o.Policy.Current())))
		list, err := f.Incidents(ctx, "crm", zero, zero, wire.Page{})
		require.NoError(t, err)
		require.Len(t, list.Items, 1)
		return list.Items[0]
	}
	require.NoError(t, f.o.Archive.InsertBreakerEvents(ctx,
		model.BreakerEvent{ID: call.NewID(), API: "crm", Scope: model.ScopeFleet, Time: start.Add(13 * time.Second), To: breaker.Open, Reason: "failure_threshold"}))
	early := trace(attempt(start.Add(10*time.Second), 503), attempt(start.Add(11*time.Second), 503), attempt(start.Add(12*time.Second), 503))
	require.Nil(t, early.EndedAt)
	require.NoError(t, second(f.Pause(ctx, "crm", "ticket 7")))
	trace(attempt(start, 503), attempt(start.Add(time.Minute), 200)) // the first waited in a spool

	detail, err := f.Incident(ctx, early.ID)
	require.NoError(t, err, "an id outlives a move of the start")
	var lines []string
	for _, m := range detail.Timeline {
		lines = append(lines, m.Text)
	}
	require.Equal(t, []string{
		"The outage began: the API answered 503 Service Unavailable.", "The breaker became open (failure_threshold).",
		"The outage ended, after 1m0s.", "Pause by the-operator: ticket 7",
	}, lines)

	other := early.ID
	binary.BigEndian.PutUint64(other[8:], 1)
	requireCode(t, wire.CodeNotFound, second(f.Incident(ctx, other)))
	requireCode(t, wire.CodeNotFound, second(f.Incidents(ctx, "nothing", zero, zero, wire.Page{})))
}

package ops

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/audit"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/breakers"
	"github.com/outrigger-io/outrigger/collector/internal/bulk"
	"github.com/outrigger-io/outrigger/collector/internal/fault"
	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/health"
	"github.com/outrigger-io/outrigger/collector/internal/holds"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/restore"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func TestMain(m *testing.M) { chtest.Main(m) }

const testPolicy = `
version: 1
apis:
  - {name: crm, owner: sales, match: ["http://127.0.0.1:1/*"], retry: {rate: 10}}
  - {name: mail, owner: growth, match: ["http://127.0.0.1:2/*"]}
`

// fixture is a Service on real stores. No loop runs and no agent is connected,
// so a test takes each step itself, and a queued call stays queued.
type fixture struct {
	*Service
	sql *store.DB
}

func parsePolicy(t testing.TB, text string) *policy.Policy {
	p, err := policy.Parse("policy.yaml", []byte(text), func(string) (string, bool) { return "", false })
	require.NoError(t, err)
	return p
}

func newFixture(t testing.TB) fixture {
	r := retrytest.New(t, parsePolicy(t, testPolicy))
	o := Options{
		Log: slog.New(slog.DiscardHandler), Policy: r.Policy, Redis: r.Redis, Retry: r.Engine,
		DB: r.DB, Ledger: r.Ledger, Archive: r.Archive, Admin: admin.New(r.DB),
	}
	var err error
	o.Auth, err = auth.New(auth.Options{Store: o.Admin, Redis: o.Redis, Log: o.Log})
	require.NoError(t, err)
	o.Restores = restore.New(restore.Options{Log: o.Log, Admin: o.Admin, Redis: o.Redis, Keyring: r.Keyring})
	o.Fleet = fleet.New(fleet.Options{Log: o.Log, Policy: o.Policy, Redis: o.Redis})
	o.Breakers, err = breakers.New(breakers.Options{Log: o.Log, Meter: r.Meter, Policy: o.Policy, Archive: o.Archive, Admin: o.Admin, Redis: o.Redis})
	require.NoError(t, err)
	o.Health, err = health.New(health.Options{Log: o.Log, Meter: r.Meter, Policy: o.Policy, Archive: o.Archive, Redis: o.Redis})
	require.NoError(t, err)
	o.Faults, err = fault.NewWatcher(fault.Options{Policy: o.Policy, Agents: o.Fleet.Agents, Meter: r.Meter})
	require.NoError(t, err)
	o.Pauses, o.Audit = holds.NewPauses(o.Admin, o.Redis), audit.New(o.Log, o.Admin)
	o.Bulk = bulk.New(bulk.Options{Engine: o.Retry, Log: o.Log, Admin: o.Admin, Audit: o.Audit, Redis: o.Redis})
	return fixture{New(o), r.DB}
}

// pass does what the background loops would.
func (f fixture) pass(ctx context.Context) error {
	_, err := f.o.Bulk.Pass(ctx)
	return errors.Join(err, f.o.Audit.SettleResults(ctx, f.o.Retry))
}

func as(t testing.TB, role model.Role) context.Context {
	return auth.With(t.Context(), wire.Identity{Name: "the-" + string(role), Role: role})
}

// attempt is a live POST to crm that drew the status.
func attempt(at time.Time, status int) model.Row {
	id := call.NewID()
	binary.BigEndian.PutUint64(id[:8], uint64(at.UnixMilli())<<16|uint64(binary.BigEndian.Uint16(id[6:8])))
	row := model.Row{Workload: "shop", Owner: "sales", Record: call.Record{
		Kind: call.KindLive, ID: id, API: "crm", Start: at, Duration: 100 * time.Millisecond, Method: "POST",
		URL: "http://127.0.0.1:1/orders", Status: status, Outcome: call.OutcomeOf(status), APIFailure: call.TripsBreaker(status),
	}}
	if row.Outcome != call.Delivered {
		row.Cause, row.Reason, row.Sealed = call.CauseStatus, call.ReasonManualMode, []byte("sealed")
	}
	return row
}

func (f fixture) insert(t testing.TB, rows ...model.Row) {
	require.NoError(t, f.o.Archive.InsertRows(t.Context(), rows))
}

func (f fixture) count(t testing.TB, from string) (n uint64) {
	require.NoError(t, f.sql.QueryRow(t.Context(), "SELECT count() FROM "+from).Scan(&n))
	return n
}

func (f fixture) entry(t testing.TB, id uuid.UUID) model.AuditEntry {
	entries, err := f.o.Admin.AuditEntries(t.Context(), id)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	return entries[0]
}

func requireCode(t testing.TB, want wire.Code, err error) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, want, Problem(err).Code, "%v", err)
}

// Package retrytest gives a test an engine on a real ClickHouse and a real Redis.
// The test's package calls chtest.Main from TestMain.
package retrytest

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/outrigger-io/outrigger/collector/internal/ingest"
	"github.com/outrigger-io/outrigger/collector/internal/keyring"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/collector/internal/store/ledger"
	"github.com/outrigger-io/outrigger/collector/internal/store/storetest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redisconn"
	"github.com/outrigger-io/outrigger/shared/seal"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// Queue is where PromisedRow's calls wait.
var Queue = model.Queue{API: "crm", Workload: "shop"}

// Rig is an engine with no loop running, on stores of its own.
type Rig struct {
	*retry.Engine
	T     testing.TB
	DB    *store.DB
	Redis redis.UniversalClient
	Log   *slog.Logger

	ahead atomic.Int64
}

// New returns a rig. Further arguments are redis-server's.
func New(t testing.TB, p *policy.Policy, redisArgs ...string) *Rig {
	r := &Rig{T: t, DB: storetest.New(t), Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))}
	var err error
	r.Redis, err = redisconn.Open(testenv.Redis(t, redisArgs...).URL, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Redis.Close() })
	r.Engine, err = retry.New(retry.Options{
		Meter: noop.Meter{}, Policy: policy.Fixed(p), Keyring: Keyring(t), Ledger: ledger.New(r.DB), Archive: archive.New(r.DB), Schedule: schedule.New(r.Redis),
		Marks: order.New(r.Redis),
		Clock: func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) },
	})
	require.NoError(t, err)
	return r
}

// Skip moves the engine's clock forward.
func (r *Rig) Skip(d time.Duration) { r.ahead.Add(int64(d)) }

// Value runs a query that selects one string.
func (r *Rig) Value(query string) (value string) {
	r.T.Helper()
	require.NoError(r.T, r.DB.QueryRow(r.T.Context(), query).Scan(&value))
	return value
}

// Receive ingests rows, and returns how many were strays.
func (r *Rig) Receive(rows ...model.Row) int {
	r.T.Helper()
	strays, err := (&ingest.Receiver{Engine: r.Engine}).Receive(r.T.Context(), slices.Clone(rows))
	require.NoError(r.T, err)
	return strays
}

// PromisedRow is a live attempt that failed, and is owed a retry.
func PromisedRow(id uuid.UUID) model.Row {
	return model.Row{Workload: Queue.Workload, Record: call.Record{
		Kind: call.KindLive, ID: id, API: Queue.API, Start: call.CreatedAt(id), Method: "POST", Outcome: call.Transient, Promised: true, Sealed: []byte{1},
	}}
}

// Keyring returns a new ring of one key.
func Keyring(t testing.TB) *keyring.Keyring {
	path := filepath.Join(t.TempDir(), "keyring")
	require.NoError(t, os.WriteFile(path, []byte(seal.NewRingLine()), 0o600))
	keys, err := keyring.Load(path)
	require.NoError(t, err)
	return keys
}

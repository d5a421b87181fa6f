package retry_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

func TestTimeEndsNoCallThatWaitsForItsKey(t *testing.T) {
	p, err := policy.Parse("policy.yaml", []byte(`apis: [{name: crm, match: "https://crm.test/*",
  retry: {mode: fail_and_queue, max_age: 3h, idempotency: {header: Idempotency-Key, ttl: 1h}}}]`), nil)
	require.NoError(t, err)
	r := retrytest.New(t, p)
	first := r.Keyring
	receive := func(outcome call.Outcome) uuid.UUID {
		row := retrytest.PromisedRow(call.NewID())
		row.Outcome, row.Keyed = outcome, true
		row.Sealed, err = first.Current().For(row.Workload).Seal(row.ID, &seal.Request{})
		require.NoError(t, err)
		r.Receive(row)
		return row.ID
	}
	held, tried, doubtful := receive(call.Transient), receive(call.Transient), receive(call.Unknown)
	damaged := retrytest.PromisedRow(call.NewID())
	r.Receive(damaged)
	after := func(d time.Duration, want map[uuid.UUID]string) {
		t.Helper()
		r.Skip(d)
		require.NoError(t, r.Settle(t.Context(), []uuid.UUID{held, tried, doubtful, damaged.ID}))
		for id, state := range want {
			require.Regexp(t, "^"+state, r.Value("SELECT concat(toString(state), ' ', toString(reason)) FROM calls WHERE id = '"+id.String()+"'"))
		}
	}
	history := func(id uuid.UUID) *lifecycle.History {
		histories, err := r.Histories(t.Context(), []uuid.UUID{id})
		require.NoError(t, err)
		return histories[model.Key{ID: id, Workload: retrytest.Queue.Workload}]
	}

	r.Keyring = retrytest.Keyring(t)
	after(2*time.Hour, map[uuid.UUID]string{doubtful: "retrying unsealable"})
	for range 2 {
		after(4*time.Hour, map[uuid.UUID]string{held: "retrying", tried: "retrying", doubtful: "retrying unsealable", damaged.ID: "maxed_out max_age"})
	}

	t.Log("the key comes back between a call's last try and the end of its term")
	r.Skip(time.Hour)
	claim := history(tried).Claim("shop", r.Now(), r.Now().Add(time.Minute))
	require.NoError(t, r.Record(t.Context(), []model.Fact{claim, lifecycle.Release(claim, call.CauseUnsealable, r.Now(), 0)}))
	r.Keyring = first
	after(0, map[uuid.UUID]string{doubtful: "failed unsafe_to_repeat"})
	require.True(t, lifecycle.Decide(history(held), p, r.Now()).Send)
	after(2*time.Hour, map[uuid.UUID]string{held: "maxed_out max_age", tried: "retrying"})
	require.True(t, lifecycle.Decide(history(tried), p, r.Now()).Send)
	after(3*time.Hour, map[uuid.UUID]string{tried: "maxed_out max_age"})
}

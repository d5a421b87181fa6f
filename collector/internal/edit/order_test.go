package edit

import (
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

func TestACopyAmongOtherWrites(t *testing.T) {
	p, err := policy.Parse("policy.yaml", []byte(`{version: 1, apis: [{name: crm, match: ['crm.test/*'], retry: {mode: fail_and_queue}}]}`), nil)
	require.NoError(t, err)
	r, ctx := rig{Rig: retrytest.New(t, p)}, t.Context()
	r.service = Service{Engine: r.Engine}
	write := func(method string, resource, key call.Hash, place call.Place, fields ...uint64) uuid.UUID {
		return r.parent(func(row *model.Row, request *seal.Request) {
			row.Method, request.Method, row.OrderKey, row.Place = method, method, key, place
			row.Identity = call.Identity{Resource: resource, Fields: fields}
		})
	}
	chain := func(key call.Hash) (ids []uuid.UUID) {
		fronts, err := r.Ledger.Fronts(ctx, []call.Hash{key}, 9, r.Now())
		require.NoError(t, err)
		for _, standing := range fronts[key] {
			ids = append(ids, standing.ID)
		}
		return ids
	}

	t.Run("it takes its parent's place", func(t *testing.T) {
		key := call.Hash{1}
		first, second, third := write(http.MethodPut, key, key, 10), write(http.MethodPut, key, key, 20), write(http.MethodPut, key, key, 30)
		d := r.apply(second, program, false)
		require.NoError(t, d.Refusal)
		assert.Equal(t, []uuid.UUID{first, d.Child, third}, chain(key))
	})

	t.Run("its parent keeps the place until it is owed", func(t *testing.T) {
		key := call.Hash{2}
		first, second := write(http.MethodPost, call.Hash{}, key, 10), write(http.MethodPost, call.Hash{}, key, 20)
		d := r.drafts(first)[0]
		require.NoError(t, r.Ledger.OpenEdits(ctx, []model.Edit{{Parent: d.Parent, Child: d.row.ID, AskID: call.NewID()}}))
		require.NoError(t, r.Record(ctx, d.call.Edit(d.row.ID, r.Now())))
		require.NoError(t, r.Archive.InsertRows(ctx, []model.Row{d.row}))
		assert.Equal(t, []uuid.UUID{first, second}, chain(key))
		require.NoError(t, r.service.concludeAbandoned(ctx, 0))
		assert.Equal(t, []uuid.UUID{d.row.ID, second}, chain(key))
	})

	t.Run("it carries the operation of its parent's twins", func(t *testing.T) {
		twin := func(promised bool) uuid.UUID {
			return r.parent(func(row *model.Row, _ *seal.Request) { row.Identity.Operation, row.Promised = call.Hash{4}, promised })
		}
		parent, ended := twin(true), twin(false)
		d := r.apply(parent, program, false)
		require.NoError(t, d.Refusal)

		result, err := r.Result(ctx, d.Parent, false)
		require.NoError(t, err)
		assert.Equal(t, []any{d.Child, call.Retrying}, []any{result.ID, result.State}, "an agent would let the next twin go out")
		refusals, err := r.Request(ctx, []uuid.UUID{ended}, lifecycle.Ask{ID: call.NewID(), Single: true})
		require.NoError(t, err)
		assert.ErrorIs(t, refusals[ended], lifecycle.ErrDuplicate)

		late, err := r.Calls(ctx, []uuid.UUID{twin(true)})
		require.NoError(t, err)
		require.NoError(t, r.Relate(ctx, late))
		_, step := late[0].Review(p, p.API("crm"), r.Now())
		assert.False(t, step.Send)
	})

	t.Run("it does not supersede a newer write unasked", func(t *testing.T) {
		resource := call.Hash{3}
		older := write(http.MethodPut, resource, call.Hash{}, 0)
		write(http.MethodPatch, resource, call.Hash{}, 0, 7)
		assert.ErrorIs(t, r.apply(older, program, false).Refusal, lifecycle.ErrSuperseded)
	})
}

package edit

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

func TestMain(m *testing.M) { chtest.Main(m) }

const (
	exactBody = `{"n":1,"password":"hunter2-hunter2"}`
	program   = `.n = 2`
)

type rig struct {
	*retrytest.Rig
	service Service
}

func (r rig) parent(change func(*model.Row, *seal.Request)) uuid.UUID {
	row := retrytest.PromisedRow(call.NewID())
	row.URL, row.Keyed, row.Partition = "https://crm.test/leads", true, "shop-7"
	row.Request = call.Message{Headers: []byte("Authorization: [REDACTED]\nIdempotency-Key: old\n"), Body: []byte(`{"n":1,"password":"[REDACTED]"}`)}
	request := &seal.Request{
		API: "crm", Method: "POST", Origin: "https://crm.test", Target: "/leads", Body: []byte(exactBody),
		Header: http.Header{"Authorization": {"Bearer hunter3"}, "Idempotency-Key": {"old"}},
	}
	if change != nil {
		change(&row, request)
	}
	var err error
	row.Sealed, err = r.Keyring.Current().For(row.Workload).Seal(row.ID, request)
	require.NoError(r.T, err)
	r.Receive(row)
	return row.ID
}

func (r rig) apply(id uuid.UUID, program string, allowDuplicate bool) (draft Draft) {
	ask := lifecycle.Ask{ID: call.NewID(), Single: true, AllowDuplicate: allowDuplicate}
	assert.NoError(r.T, r.service.Apply(r.T.Context(), []uuid.UUID{id}, program, ask, func(d Draft) { draft = d }))
	return draft
}

func (r rig) state(id uuid.UUID) string {
	return r.Value(fmt.Sprintf("SELECT concat(state, ' ', reason) FROM calls WHERE id = '%s'", id))
}

func (r rig) children(id uuid.UUID) string {
	return r.Value(fmt.Sprintf("SELECT toString(count()) FROM calls WHERE parent_id = '%s'", id))
}

func (r rig) drafts(id uuid.UUID) []*Draft {
	drafts, err := r.service.draft(r.T.Context(), []uuid.UUID{id}, program, lifecycle.Ask{}.OfAll)
	require.NoError(r.T, err)
	require.NoError(r.T, drafts[0].Refusal)
	return drafts
}

func TestEdits(t *testing.T) {
	p, err := policy.Parse("policy.yaml", []byte(`{version: 1, apis: [{name: crm, match: ['crm.test/*'], retry: {mode: fail_and_queue, idempotency: {header: Idempotency-Key}}}]}`), nil)
	require.NoError(t, err)
	r, ctx := rig{Rig: retrytest.New(t, p)}, t.Context()
	r.service = Service{Engine: r.Engine}

	t.Run("the copy", func(t *testing.T) {
		id := r.parent(func(_ *model.Row, request *seal.Request) {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, _ = w.Write(request.Body)
			_ = w.Close()
			request.Body, request.Header["Content-Encoding"] = packed.Bytes(), []string{"gzip"}
		})
		d := r.apply(id, `.n = 2 | .api_key = "hunter4-hunter4"`, false)
		require.NoError(t, d.Refusal)
		assert.Equal(t, "cancelled edited", r.state(id))
		assert.Equal(t, "retrying requested", r.state(d.Child))
		rows, err := r.Archive.Requests(ctx, []uuid.UUID{d.Child})
		require.NoError(t, err)
		row := rows[model.Key{ID: d.Child, Workload: "shop"}]
		assert.Equal(t, `{"n":2,"password":"[REDACTED]","api_key":"[REDACTED]"}`, string(row.Request.Body))
		assert.Equal(t, "Authorization: [REDACTED]\nIdempotency-Key: "+d.Child.String()+"\n", string(row.Request.Headers))
		assert.EqualValues(t, "shop-7", row.Partition)
		sent, err := r.Keyring.Open(d.Child, row.Sealed, "shop")
		require.NoError(t, err)
		assert.Equal(t, &seal.Request{
			API: "crm", Method: "POST", Origin: "https://crm.test", Target: "/leads", Body: []byte(`{"n":2,"password":"hunter2-hunter2","api_key":"hunter4-hunter4"}`),
			Header: http.Header{"Authorization": {"Bearer hunter3"}, "Idempotency-Key": {d.Child.String()}}, Secrets: []string{"hunter2-hunter2"},
			Original: id,
		}, sent)

		refusals, err := r.Request(ctx, []uuid.UUID{id}, lifecycle.Ask{ID: call.NewID(), Single: true, AllowDuplicate: true})
		require.NoError(t, err)
		assert.ErrorIs(t, refusals[id], lifecycle.ErrEdited)
		assert.NoError(t, r.apply(d.Child, `.n = 3`, false).Refusal, "a copy can be fixed in its turn")
	})

	t.Run("refusals", func(t *testing.T) {
		for want, change := range map[error]func(*model.Row, *seal.Request){
			errTruncated:           func(row *model.Row, _ *seal.Request) { row.Request.Truncated = true },
			errUnrecorded:          func(row *model.Row, _ *seal.Request) { row.Request.Body = nil },
			errNoBody:              func(_ *model.Row, request *seal.Request) { request.Body = nil },
			lifecycle.ErrDelivered: func(row *model.Row, _ *seal.Request) { row.Outcome, row.Promised = call.Delivered, false },
			lifecycle.ErrUnsafe:    func(row *model.Row, _ *seal.Request) { row.Outcome = call.Unknown }, // though its key makes a plain retry safe
		} {
			id := r.parent(change)
			assert.ErrorContains(t, r.apply(id, program, false).Refusal, want.Error())
			assert.Equal(t, "0", r.children(id))
		}
		assert.NoError(t, r.apply(r.parent(func(row *model.Row, _ *seal.Request) { row.Outcome = call.Unknown }), program, true).Refusal)
	})

	t.Run("the copy of an ordered call stands in its place", func(t *testing.T) {
		key, place := call.Hash{7}, call.PlaceAt(time.Now())
		var ids []uuid.UUID
		for i := range call.Place(3) {
			ids = append(ids, r.parent(func(row *model.Row, _ *seal.Request) { row.OrderKey, row.Place = key, place+i }))
		}
		ids[1] = r.apply(ids[1], program, false).Child
		chains, err := r.Ledger.Fronts(ctx, []call.Hash{key}, 9, r.Now())
		require.NoError(t, err)
		var standing []uuid.UUID
		for _, s := range chains[key] {
			standing = append(standing, s.ID)
		}
		assert.Equal(t, ids, standing)
	})

	t.Run("of edits that race, one is made", func(t *testing.T) {
		id := r.parent(nil)
		var clicks sync.WaitGroup
		for _, drafts := range [][]*Draft{r.drafts(id), r.drafts(id), r.drafts(id)} {
			clicks.Go(func() { assert.NoError(t, r.service.commit(ctx, drafts, lifecycle.Ask{ID: call.NewID()}.OfAll)) })
		}
		clicks.Wait()
		r.apply(id, program, false) // in case all stood down
		assert.Equal(t, "1", r.children(id))
		assert.Equal(t, "cancelled edited", r.state(id))
	})

	t.Run("an edit and the scheduler never both go on", func(t *testing.T) {
		claim := func(id uuid.UUID) (store func() model.Claim) {
			calls, err := r.Calls(ctx, []uuid.UUID{id})
			require.NoError(t, err)
			return func() model.Claim {
				claim := calls[0].Claim("shop", r.Now(), r.Now().Add(2*time.Hour))
				require.NoError(t, r.Ledger.AppendFacts(ctx, []model.Fact{claim}))
				return claim
			}
		}
		maySend := func(claim model.Claim) bool {
			known, err := r.Ledger.Facts(ctx, []uuid.UUID{claim.ID})
			require.NoError(t, err)
			return lifecycle.MaySend(claim, known[claim.Key], p, r.Now().Add(time.Hour))
		}
		first := r.parent(nil)
		drafts := r.drafts(first)
		require.True(t, maySend(claim(first)()))
		require.NoError(t, r.service.commit(ctx, drafts, lifecycle.Ask{ID: call.NewID()}.OfAll))
		assert.ErrorIs(t, drafts[0].Refusal, lifecycle.ErrUnderWay)
		assert.Equal(t, "retrying sending 0", r.state(first)+" "+r.children(first))

		second := r.parent(nil)
		late := claim(second)
		require.NoError(t, r.apply(second, program, false).Refusal)
		assert.False(t, maySend(late()))
	})

	t.Run("an edit whose collector dies is undone or finished", func(t *testing.T) {
		begin := func() *Draft {
			d := r.drafts(r.parent(nil))[0]
			require.NoError(t, r.Ledger.OpenEdits(ctx, []model.Edit{{Parent: d.Parent, Child: d.row.ID, AskID: call.NewID()}}))
			require.NoError(t, r.Record(ctx, d.call.Edit(d.row.ID, r.Now())))
			return d
		}
		early, late := begin(), begin()
		require.NoError(t, r.Archive.InsertRows(ctx, []model.Row{late.row}))
		require.NoError(t, r.service.concludeAbandoned(ctx, abandonedAfter))
		assert.Equal(t, "cancelled edited", r.state(early.Parent.ID))
		require.NoError(t, r.service.concludeAbandoned(ctx, 0))
		assert.Equal(t, "retrying backoff", r.state(early.Parent.ID))
		assert.Equal(t, "cancelled edited", r.state(late.Parent.ID))
		assert.Equal(t, "retrying requested", r.state(late.row.ID))
	})
}

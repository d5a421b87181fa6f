package erase

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestErasureReachesProgramsCopiesAndPauses(t *testing.T) {
	const value, name = "grace.hopper@example.com", "hopper"
	r, ctx := newRig(t), t.Context()
	fix := func(program string) model.Bulk {
		b := model.Bulk{ID: call.NewID(), Kind: model.KindRetry, CreatedAt: time.Now(), Edited: true}
		sealed, err := r.Keyring.Current().SealJob(b.ID, []byte(program))
		require.NoError(t, err)
		b.Program = string(sealed)
		return b
	}
	previewed, running, other := fix(`.to = "`+value+`"`), fix(`.cc = "`+value+`"`), fix(`.n = 2`)
	previewed.Filter = "partition=grace.hopper%40example.com"
	require.NoError(t, r.admin.PutPreview(ctx, previewed, nil))
	require.NoError(t, r.admin.PutPreview(ctx, other, nil))
	require.NoError(t, r.admin.PutBulk(ctx, running))
	require.NoError(t, r.admin.InsertPause(ctx, model.Pause{API: "crm", Seq: 1, Paused: true, Note: "for " + value}))
	require.NoError(t, r.admin.InsertPartitionPauses(ctx, model.PartitionPauses{
		value: {API: "crm", Seq: 1, Paused: true}, "shop-7": {API: "crm", Seq: 1, Paused: true, Note: "ask " + value},
	}))
	parent, child := r.owed(nil, []byte(value)), r.owed(nil, []byte(value))
	r.ingest(parent)

	e := model.Erasure{ID: call.NewID(), CreatedAt: time.Now()}
	require.NoError(t, r.service().Start(ctx, e, value))
	require.NoError(t, r.service().pass(ctx))
	child.ParentID = parent.ID // the search is over
	r.ingest(child)

	traces := map[string]string{"the name": name, "a preview's program": previewed.Program, "a running program": running.Program, "the copy": string(child.Sealed)}
	for what, trace := range traces {
		require.NotEmpty(t, filesWith(t, chtest.Engine(t).Dir, []byte(trace)), "the search must find %s beforehand", what)
	}
	assert.EqualValues(t, 2, r.await(e).Matched)
	for what, trace := range traces {
		assert.Empty(t, filesWith(t, chtest.Engine(t).Dir, []byte(trace)), what)
	}
	assert.Equal(t, "cancelled erased 0 [ERASED] false", r.shown(child))
	kept, _, err := r.admin.Preview(ctx, other.ID)
	require.NoError(t, err)
	assert.Equal(t, other.Program, kept.Program)
	assert.Equal(t, "shop-7 true [ERASED]", r.Value("SELECT arrayStringConcat(groupArray(concat_ws(' ', partition, toString(paused), note))) FROM partition_pauses FINAL"))
	assert.Equal(t, "paused [ERASED]", r.Value("SELECT concat_ws(' ', state, detail)::String FROM health_changes FINAL"))
}

package twins

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const identical, keyed = policy.CollapseIdentical, policy.CollapseKeyed

var start = time.Unix(1_800_000_000, 0)

func fail(table *Table, m Match, write *call.Identity, promised bool, at time.Duration) uuid.UUID {
	id := call.NewID()
	table.Failed(m, Failure{ID: id, Identity: write, Promised: promised}, time.Minute, start.Add(at))
	return id
}

func TestTheWindowRunsFromTheLatestTwin(t *testing.T) {
	table, write := new(Table), &call.Identity{Content: call.Hash{1}}
	require.False(t, table.Find(write, identical, start).Found())
	first := fail(table, Match{}, write, true, 0)
	fail(table, table.Find(write, identical, start.Add(50*time.Second)), write, false, 50*time.Second)
	require.Equal(t, first, table.Find(write, identical, start.Add(109*time.Second)).First)
	require.False(t, table.Find(write, identical, start.Add(110*time.Second)).Found())
}

func TestWritesThatFailedSideBySideAreSeparateOperations(t *testing.T) {
	table, write := new(Table), &call.Identity{Content: call.Hash{1}}
	ids := []uuid.UUID{fail(table, Match{}, write, true, 0), fail(table, Match{}, write, true, 0)}
	require.False(t, table.Find(write, keyed, start).Found())
	require.Equal(t, ids[1], table.Find(&call.Identity{Content: write.Content, Repeat: true}, keyed, start).First)
	for _, id := range ids {
		m := table.Find(write, identical, start)
		require.Equal(t, id, m.First)
		require.True(t, table.Close(m))
		require.False(t, table.Close(m))
	}
	require.False(t, table.Find(write, identical, start).Found())
}

func TestThePromisedTwinCarriesTheOperation(t *testing.T) {
	table, write := new(Table), &call.Identity{Operation: call.Hash{1}}
	fail(table, Match{}, write, false, 0)
	promised := fail(table, table.Find(write, keyed, start), write, true, 0)
	require.Equal(t, Operation{First: promised, Owed: true}, table.Find(write, keyed, start).Operation)
}

func TestSettingAValueAgainAfterAnotherIsANewWrite(t *testing.T) {
	table, resource := new(Table), call.Hash{9}
	on, off := &call.Identity{Resource: resource, Content: call.Hash{1}}, &call.Identity{Resource: resource, Content: call.Hash{2}}
	fail(table, Match{}, on, true, 0)
	require.True(t, table.Find(on, identical, start).Found())
	require.False(t, table.Find(off, identical, start).Found())
	require.False(t, table.Find(on, identical, start).Found())
}

func TestTheTableIsBounded(t *testing.T) {
	table := new(Table)
	var write call.Identity
	for i := range uint64(maxHashes + 100) {
		binary.BigEndian.PutUint64(write.Content[:], i+1)
		table.Failed(Match{}, Failure{Address: call.Hash{0xff}, Identity: &write}, time.Minute, start)
	}
	require.Equal(t, maxHashes, table.byHash.Len())
	require.Len(t, table.open(call.Hash{0xff}, start), maxAlike)
	require.True(t, table.Find(&write, identical, start).Found())
}

func TestOnlyALaterAndDifferentWriteFollows(t *testing.T) {
	var table Table
	now, key, hold := time.Now(), call.Hash{1}, &call.Identity{Content: call.Hash{2}}
	table.Failed(Match{}, Failure{ID: call.NewID(), OrderKey: key, Identity: hold, Promised: true, Place: 10}, time.Minute, now)
	followed := func() bool { return table.Find(hold, policy.CollapseIdentical, now).Followed }

	table.Follow(key, call.Hash{3}, 9, now)
	require.False(t, followed(), "a slow write that began first")
	table.Follow(key, hold.Content, 11, now)
	require.False(t, followed(), "the same write, made side by side")
	table.Follow(key, call.Hash{3}, 11, now)
	require.True(t, followed())
}

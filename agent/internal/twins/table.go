// Package twins remembers an agent's recent failed writes, so that an SDK's
// retry of one is known for the same operation.
//
// It lives in memory and is bounded. The collector merges the twins that it
// misses: those on other agents, and those from before a restart.
package twins

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// Limit: hashes of failed writes that an agent remembers, about two for each.
	maxHashes = 1 << 15
	// maxAlike bounds the identical operations under one hash, which arise when they fail side by side.
	maxAlike = 64
)

// Operation is a failed write and its twins so far.
type Operation struct {
	// First is the call that a twin is a duplicate of: the promised one, if there is one.
	First        uuid.UUID
	Owed         bool
	MaybeApplied bool
	Began        time.Time  // when its earliest call was made
	Place        call.Place // First's, if it is owed and has an order key
	Followed     bool       // another write of its order key has come through this agent since
	Doubted      bool       // a repeat may have been a write of its own, so an SDK's retry may be of that one
	AddedKey     string     // the idempotency key that the agent gave the first of its calls that may have been applied
}

type entry struct {
	Operation
	content call.Hash
	until   time.Time
	opaque  bool
	closed  bool
}

// Match is the operation that a call belongs to, as it stood. The zero value is none.
type Match struct {
	Operation
	Marked bool // by a key, an invocation id or an SDK's retry mark, and not only by its content
	entry  *entry
}

// Found reports whether the call is a twin.
func (m Match) Found() bool { return m.entry != nil }

// Table is safe for concurrent use. Its zero value is empty.
type Table struct {
	busyUntil atomic.Int64 // Unix nanoseconds; after that, nothing takes the lock

	mu     sync.Mutex
	byHash *simplelru.LRU[call.Hash, []*entry]
}

// Knows reports whether a recent failed write had this address or resource, and whether one is owed.
func (t *Table) Knows(hash call.Hash, now time.Time) (known, owed bool) {
	if t.idle(now) {
		return false, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	entries := t.open(hash, now)
	return len(entries) > 0, slices.ContainsFunc(entries, func(e *entry) bool { return e.Owed })
}

// Find returns the operation that a new write belongs to. Any other that sets a value
// of its resource is closed: to set that value again after this one is a new write.
func (t *Table) Find(write *call.Identity, rule policy.Collapse, now time.Time) Match {
	if t.idle(now) {
		return Match{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var found *entry
	keyed := t.open(write.Operation, now)
	switch alike := t.open(write.Content, now); {
	case len(keyed) > 0:
		found = keyed[0]
	case len(alike) > 0 && rule == policy.CollapseIdentical:
		found = alike[0]
	case len(alike) > 0 && write.Repeat:
		found = alike[len(alike)-1] // the earlier ones were other writes, by this rule
	}
	for _, other := range t.open(write.Resource, now) {
		other.closed = other != found && !other.opaque
	}
	if found == nil {
		return Match{}
	}
	return Match{found.Operation, len(keyed) > 0 || write.Repeat, found}
}

// Follow tells the operations of an order key of a write that is owed, or may have been applied.
func (t *Table) Follow(orderKey, content call.Hash, place call.Place, now time.Time) {
	if orderKey.IsZero() || t.idle(now) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.open(orderKey, now) {
		e.Followed = e.Followed || e.Place < place && (e.content != content || content.IsZero())
	}
}

// Doubt notes that a repeat of the operation may be a write of its own, which follows all others of its order key.
func (t *Table) Doubt(m Match, orderKey call.Hash, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m.entry.Doubted = true
	for _, e := range t.open(orderKey, now) {
		e.Followed = true
	}
}

// Failure is a write that its caller saw fail, or that was promised.
type Failure struct {
	ID           uuid.UUID
	Address      call.Hash
	OrderKey     call.Hash
	Identity     *call.Identity
	Opaque       bool // it changes its resource in a way that is not known
	AddedKey     string
	Promised     bool
	Place        call.Place
	MaybeApplied bool
	Began        time.Time
}

// Failed begins an operation, or adds a twin to its own, and keeps it for at least the window.
func (t *Table) Failed(m Match, f Failure, window time.Duration, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := m.entry
	if e == nil {
		e = &entry{Operation: Operation{First: f.ID, Began: f.Began}, content: f.Identity.Content, opaque: f.Opaque}
	}
	if f.Promised && !e.Owed {
		e.First, e.Owed, e.Place, e.Followed = f.ID, true, f.Place, false
	}
	if f.MaybeApplied && !e.MaybeApplied {
		e.MaybeApplied, e.AddedKey = true, f.AddedKey
	}
	if until := now.Add(window); until.After(e.until) {
		e.until = until
	}
	if t.byHash == nil {
		t.byHash, _ = simplelru.NewLRU[call.Hash, []*entry](maxHashes, nil) // fails only for a size below 1
	}
	for _, hash := range [...]call.Hash{f.Address, f.OrderKey, f.Identity.Resource, f.Identity.Operation, f.Identity.Content} {
		if hash.IsZero() {
			continue
		}
		entries := t.open(hash, now)
		if !slices.Contains(entries, e) {
			entries = append(entries[max(len(entries)+1-maxAlike, 0):], e)
		}
		t.byHash.Add(hash, entries)
	}
	t.busyUntil.Store(max(t.busyUntil.Load(), e.until.UnixNano()))
}

// Close ends an operation, so that the next such write is a new one. Only the first to close it is told true.
func (t *Table) Close(m Match) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := !m.entry.closed
	m.entry.closed = true
	return first
}

func (t *Table) idle(now time.Time) bool { return now.UnixNano() >= t.busyUntil.Load() }

// open returns the hash's operations that can still gain a twin, oldest first, and forgets the rest.
func (t *Table) open(hash call.Hash, now time.Time) []*entry {
	entries, ok := t.byHash.Peek(hash)
	if !ok {
		return nil
	}
	kept := slices.DeleteFunc(entries, func(e *entry) bool { return e.closed || !now.Before(e.until) })
	if len(kept) == 0 {
		t.byHash.Remove(hash)
	} else if len(kept) < len(entries) {
		t.byHash.Add(hash, kept)
	}
	return kept
}

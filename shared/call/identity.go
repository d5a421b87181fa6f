package call

import (
	"net/http"
	"slices"
	"time"
)

// Hash is a keyed digest, which holds no secret. Zero means that the call has no such identity.
type Hash [16]byte

// IsZero reports whether the hash is absent.
func (h Hash) IsZero() bool { return h == Hash{} }

// Partition names one account of an API, and holds no secret. Without partition_by, every call is in the empty one.
type Partition string

// Place orders the calls of one order key. It is close to the microsecond of the call by Redis's clock.
type Place int64

// MaxPlace has 16 digits, and is exact as a float.
const MaxPlace Place = 9e15

// PlaceAt is the place of a call that has only a time to go by.
func PlaceAt(t time.Time) Place { return Place(t.UnixMicro()) }

// Identity says what a write is, as the application sent it. Each hash covers
// the URL and the account, so equal hashes never cross those.
type Identity struct {
	Resource  Hash     // the thing that a PUT, PATCH or DELETE sets
	Fields    []uint64 // what a PATCH or a partial PUT sets, sorted; nil if that cannot be told
	Operation Hash     // its idempotency key, or its SDK's invocation id
	Content   Hash     // its method and body; zero if an idempotency key tells it from others
	Repeat    bool     // its SDK marked it as a retry
}

// Change is what a write does to its resource.
type Change struct {
	Method string
	Fields []uint64
}

// Whole reports whether the change leaves nothing of what the resource was.
func (c Change) Whole() bool { return c.Method != http.MethodPatch && len(c.Fields) == 0 }

// Opaque reports whether the change may add to the resource, so that to repeat it is to make it twice.
func (c Change) Opaque() bool { return c.Method == http.MethodPatch && len(c.Fields) == 0 }

// Replaces reports whether a change leaves nothing of an older one to the same resource.
func (c Change) Replaces(older Change) bool {
	untouched := func(field uint64) bool { return !slices.Contains(c.Fields, field) }
	return c.Whole() || len(older.Fields) > 0 && !slices.ContainsFunc(older.Fields, untouched)
}

// Overlaps reports whether the order of two changes to one resource may matter.
func (c Change) Overlaps(other Change) bool {
	shared := func(field uint64) bool { return slices.Contains(c.Fields, field) }
	return len(c.Fields) == 0 || len(other.Fields) == 0 || slices.ContainsFunc(other.Fields, shared)
}

// Package order keeps, in Redis, a mark for each owed call that has an order key.
//
// The owed calls of one key are its chain. A call's place in the chain comes from Redis's clock,
// and is past every mark of its key, so a call made after another was answered stands behind it.
// An agent marks a call before it answers the caller, and a collector removes the mark when the call ends.
//
// The ledger is the truth about the calls that it has. The marks add those that are still in a
// spool, and let an agent ask in one round trip. Each life of Redis is an epoch, and its marks
// are believed only once a collector has declared them whole.
package order

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Mark is a call's place in the chain of its key.
type Mark struct {
	Key   call.Hash
	Place call.Place
	ID    uuid.UUID
}

// Compare orders the marks of one key, as Redis and the ledger do.
func (m Mark) Compare(other Mark) int {
	return cmp.Or(cmp.Compare(m.Place, other.Place), bytes.Compare(m.ID[:], other.ID[:]))
}

// member sorts by key, and then as Compare does.
func (m Mark) member() string { return fmt.Sprintf("%s%016d%s", m.Key[:], m.Place, m.ID[:]) }

func parseMark(member string) (m Mark, ok bool) {
	if len(member) != 48 {
		return m, false
	}
	place, err := strconv.ParseUint(member[16:32], 10, 63)
	copy(m.Key[:], member)
	copy(m.ID[:], member[32:])
	m.Place = call.Place(place)
	return m, err == nil
}

// Serial counts one agent's marks, and rises across its restarts.
type Serial uint64

// Sighting is a mark, with what Redis knows of the agent that made it.
type Sighting struct {
	Mark
	// InSpool says that its agent may still have the call's record.
	InSpool bool
	// Silence is how long that agent has not been heard from.
	Silence time.Duration
}

// Awaited reports whether a call that the ledger lacks may yet arrive. The ledger must have been read after the sighting.
func (s Sighting) Awaited(patience time.Duration) bool { return s.InSpool && s.Silence < patience }

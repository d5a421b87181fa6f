package model

import (
	"time"

	"github.com/google/uuid"
)

// Erased stands where an erasure has removed a URL or a text.
const Erased = "[ERASED]"

// ErasurePhase is how far an erasure has come. The values are stored, and a higher one replaces a lower.
type ErasurePhase uint8

const (
	ErasureSearching ErasurePhase = 0
	ErasureRemoving  ErasurePhase = 1 // from here to done, its calls are tombstones
	ErasurePurging   ErasurePhase = 2 // ClickHouse is yet to delete the files that it has replaced
	ErasureDone      ErasurePhase = 3
	ErasurePreviewed ErasurePhase = 4
	ErasureRefused   ErasurePhase = 5
)

// Erasure is the job of removing one value.
type Erasure struct {
	ID                   uuid.UUID // also that of its audit entry
	Phase                ErasurePhase
	Seq                  uint32 // counts its updates
	CreatedAt, UpdatedAt time.Time
	Actor, Note          string
	Owners               []string // whose calls it is confined to. None: anyone's
	DryRun, AllowMany    bool
	Sealed               []byte    // the value, until the job ends
	Cursor               uuid.UUID // the last call searched
	RemovedAt            time.Time // by the clock of ClickHouse
	Trouble              string    // why it was refused, or what holds it up
	ErasureCounts
}

// ErasureCounts is what an erasure's search has found.
type ErasureCounts struct {
	Total, Searched uint64 // calls
	Matched         uint64
	Owed            uint64 // of those, the ones that were waiting for a retry
	Undelivered     uint64 // and the ones that had ended undelivered, with nobody yet to deal with them
	Unreadable      uint64 // calls with a sealed copy that could not be searched
	Texts           uint64 // notes, filters and labels outside calls
	Labelled        bool   // a partition has the value in its name, so Redis may too
	Sample          []uuid.UUID
	Joined          uint64 // calls that are left, since they hold it only within a longer name
	JoinedSample    []uuid.UUID
}

// Content is all that one attempt's row may say of a person.
type Content struct {
	Key
	ErrandID  uuid.UUID // zero for the live attempt
	Texts     []string
	Partition string // also among the texts
	Sealed    []byte
}

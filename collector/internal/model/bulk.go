package model

import (
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// BulkKind is what a bulk action does to each of its calls.
type BulkKind string

const (
	KindRetry  BulkKind = "retry"
	KindCancel BulkKind = "cancel"
)

// BulkPhase is how far a bulk action has come. The values are stored, and a higher one replaces a lower.
type BulkPhase uint8

const (
	BulkRunning  BulkPhase = 0
	BulkStopping BulkPhase = 1 // what it queued is yet to be taken back
	BulkStopped  BulkPhase = 2
	BulkDone     BulkPhase = 3
)

// Bulk is a bulk action or a preview of one, without its counts.
type Bulk struct {
	ID                   uuid.UUID
	Kind                 BulkKind
	Phase                BulkPhase
	CreatedAt, UpdatedAt time.Time
	ShownAt              time.Time // when its calls were listed; nobody has agreed to what happened since
	Actor, Note          string
	Filter               string // only describes its calls
	AllowDuplicate       bool
	Owners               []string // whose calls it is confined to. None: anyone's
	StoppedBy            string
	Edited               bool   // a retry of copies that Program has fixed
	Program              string // sealed; empty once it has ended
}

// BulkResult is what became of one call of a bulk action. The values are stored, and the view bulk_retry_calls names them.
type BulkResult uint8

const (
	BulkMatched   BulkResult = 0
	BulkSkipped   BulkResult = 1
	BulkUnsafe    BulkResult = 2
	BulkNotSealed BulkResult = 3
	BulkQueued    BulkResult = 4
	BulkWithdrawn BulkResult = 5
	BulkFailed    BulkResult = 6
	BulkDelivered BulkResult = 7
	BulkCancelled BulkResult = 8
	BulkDropped   BulkResult = 9 // skipped after it had been queued
)

var bulkResultNames = [len(BulkCounts{})]string{
	"matched", "skipped", "unsafe", "not_sealed", "queued", "withdrawn", "failed", "delivered", "cancelled", "skipped",
}

func (r BulkResult) String() string { return bulkResultNames[r] }

// Rank orders the results of one call: a higher replaces a lower, and nothing replaces a delivery.
func (r BulkResult) Rank() uint8 {
	if r > BulkDelivered {
		return uint8(BulkWithdrawn)
	}
	return uint8(r)
}

// BulkCall is one call of a bulk action.
type BulkCall struct {
	ID uuid.UUID
	Queue
	Result    BulkResult
	Status    uint16      // of the attempt that the result rests on, if any
	Reason    call.Reason // why it was left alone or not delivered, if that is known
	ShownSafe bool        // the preview did not count it among those that may make a duplicate
}

// Key names the call.
func (c BulkCall) Key() Key { return Key{ID: c.ID, Workload: c.Workload} }

// BulkVerdict is what a preview says of one call.
type BulkVerdict struct {
	ID uuid.UUID
	Queue
	Plain, Allowed BulkResult // without leave to make duplicates, and with it
}

// BulkCounts says how many of a bulk action's calls have each result.
type BulkCounts [BulkDropped + 1]int64

// Total is how many calls matched.
func (c BulkCounts) Total() (n int64) {
	for _, count := range c {
		n += count
	}
	return n
}

// Skipped is how many were left alone, for whatever reason.
func (c BulkCounts) Skipped() int64 {
	return c[BulkSkipped] + c[BulkUnsafe] + c[BulkNotSealed] + c[BulkDropped]
}

// HandedOver is how many have been given to the scheduler, whatever became of them.
func (c BulkCounts) HandedOver() int64 { return c.Total() - c[BulkMatched] - c.Skipped() }

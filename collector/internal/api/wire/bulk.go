package wire

import (
	"time"

	"github.com/google/uuid"
)

// BulkRequest is the body of POST /bulk-retries. With no states it means
// failed, maxed_out and skipped. Calls made after the request are never included.
type BulkRequest struct {
	CallFilter
	Note           string `json:"note,omitempty"`
	AllowDuplicate bool   `json:"allow_duplicate,omitempty" doc:"Also send, once each, the calls that the API may already have applied."`
	DryRun         bool   `json:"dry_run,omitempty" doc:"Count, and send nothing."`
}

// BulkState is how far a bulk retry has come.
type BulkState string

const (
	BulkPreview BulkState = "preview" // a dry run; it is not stored
	BulkRunning BulkState = "running"
	BulkDone    BulkState = "done" // every call was skipped or has had its attempt
	BulkStopped BulkState = "stopped"
)

// Bulk is a bulk retry and its progress, or a preview of one.
type Bulk struct {
	ID             uuid.UUID  `json:"id" doc:"Also the id of its audit entry, and the request_id of its attempts."`
	State          BulkState  `json:"state" enum:"preview,running,done,stopped"`
	Filter         CallFilter `json:"filter"`
	Actor          string     `json:"actor"`
	Note           string     `json:"note"`
	AllowDuplicate bool       `json:"allow_duplicate"`
	Matched        int64      `json:"matched"`
	BulkCounts
	Estimated bool      `json:"estimated,omitempty" doc:"A large preview: queued and the skipped counts are scaled up from its newest calls."`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// BulkCounts says what became of the matched calls so far.
type BulkCounts struct {
	Queued    int64 `json:"queued" doc:"Handed to the scheduler; in a preview, those that would be."`
	Skipped   int64 `json:"skipped" doc:"Left alone: unsafe, not sealed, already delivered or under way."`
	Unsafe    int64 `json:"unsafe" doc:"Of the skipped, those that need allow_duplicate."`
	NotSealed int64 `json:"not_sealed" doc:"Of the skipped, those with no copy to send."`
	Delivered int64 `json:"delivered" doc:"Of the queued, those delivered."`
	Failed    int64 `json:"failed" doc:"Of the queued, those tried or ended, and not delivered."`
	Withdrawn int64 `json:"withdrawn" doc:"Of the queued, those that a stop took back."`
}

// Finished counts the calls that need nothing more; it reaches Matched when the bulk retry is done.
func (c BulkCounts) Finished() int64 { return c.Skipped + c.Delivered + c.Failed + c.Withdrawn }

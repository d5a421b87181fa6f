package wire

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// UndeliveredStates are those in which a call waits for a person.
var UndeliveredStates = []call.State{call.Failed, call.MaxedOut, call.Skipped}

// BulkRequest is the body of POST /bulk-retries and /bulk-cancels. With no states
// it means UndeliveredStates. Calls made after the request are never included.
type BulkRequest struct {
	CallFilter
	Kind           model.BulkKind `json:"-"` // the route says which; empty is a retry
	Preview        *uuid.UUID     `json:"preview,omitempty" doc:"The id that a dry run returned. Starts exactly that, once."`
	Note           string         `json:"note,omitempty"`
	AllowDuplicate *bool          `json:"allow_duplicate,omitempty" doc:"Also send, once each, the calls that the API may already have applied. Default: as in the preview, or else false."`
	JQ             *string        `json:"jq,omitempty" doc:"A jq program that fixes each body. Copies are sent in place of the calls."`
	DryRun         bool           `json:"dry_run,omitempty" doc:"Count, and change nothing."`
}

// BulkPath is where bulk actions of a kind live, in REST and in the console.
func BulkPath(kind model.BulkKind) string {
	if kind == model.KindCancel {
		return "/bulk-cancels"
	}
	return "/bulk-retries"
}

// BulkState is how far a bulk action has come.
type BulkState string

const (
	BulkPreview BulkState = "preview" // a dry run
	BulkRunning BulkState = "running"
	BulkDone    BulkState = "done" // every call has its result
	BulkStopped BulkState = "stopped"
)

// Bulk is a bulk action and its progress, or a preview of one.
type Bulk struct {
	ID             uuid.UUID      `json:"id" doc:"Also the id of its preview and its audit entry, and the request_id of its attempts."`
	Kind           model.BulkKind `json:"kind" doc:"retry or cancel."`
	State          BulkState      `json:"state" enum:"preview,running,done,stopped"`
	Filter         CallFilter     `json:"filter"`
	Actor          string         `json:"actor"`
	Note           string         `json:"note"`
	AllowDuplicate bool           `json:"allow_duplicate"`
	Matched        int64          `json:"matched"`
	BulkCounts
	IfAllowed *BulkCounts `json:"with_allow_duplicate,omitempty" doc:"In a preview of a retry without allow_duplicate: the counts with it."`
	Edited    bool        `json:"edited" doc:"It sends copies that a jq program has fixed."`
	Fixes     []Fix       `json:"fixes,omitempty" doc:"In a preview with jq: a few calls' changes, and a few that cannot be fixed."`
	Estimated bool        `json:"estimated,omitempty" doc:"A large preview: queued and the skipped counts are scaled up from its newest calls."`
	StoppedBy string      `json:"stopped_by,omitempty"`
	Unsent    int64       `json:"unsent" doc:"The calls that a stop came in time for: withdrawn, or never reached."`
	Retrying  int64       `json:"still_retrying" doc:"Of the unsent, those that wait for a retry all the same. The rest wait for a person."`
	CreatedAt time.Time   `json:"created_at"`
	UpdatedAt time.Time   `json:"updated_at"`
}

// Path is where the bulk action is found.
func (b Bulk) Path() string { return BulkPath(b.Kind) + "/" + b.ID.String() }

// Cancels reports whether it gives its calls up, and sends nothing.
func (b Bulk) Cancels() bool { return b.Kind == model.KindCancel }

// Waiting counts the calls that have no result yet. After a stop, those are on their way, or still being taken back.
func (b Bulk) Waiting() int64 { return b.Matched - b.Finished() - b.Unsent }

// Outlook says in words what will become of a stopped bulk action's remaining calls.
func (b Bulk) Outlook() (text string) {
	switch idle := b.Unsent - b.Retrying; {
	case b.Unsent == 0:
	case b.Retrying == 0:
		text = "None of them will be retried automatically. "
	case idle == 0:
		text = "They will still be retried automatically. "
	default:
		text = fmt.Sprintf("Of those, %d will still be retried automatically, and %d will not. ", b.Retrying, idle)
	}
	if n := b.Waiting(); n > 0 {
		text += fmt.Sprintf("For %d more the stop may have been too late; that is known once any attempt on its way has ended.", n)
	}
	return strings.TrimSpace(text)
}

// BulkCounts says what became of the matched calls so far.
type BulkCounts struct {
	Queued    int64 `json:"queued" doc:"Handed to the scheduler, or cancelled; in a preview, those that would be."`
	Skipped   int64 `json:"skipped" doc:"Left alone: unsafe, not sealed, superseded, a twin, already delivered, under way or dealt with."`
	Unsafe    int64 `json:"unsafe" doc:"Of the skipped, those that need allow_duplicate."`
	NotSealed int64 `json:"not_sealed" doc:"Of the skipped, those with no copy to send."`
	Delivered int64 `json:"delivered" doc:"Of the queued, those delivered; in a bulk cancel, because it came too late."`
	Failed    int64 `json:"failed" doc:"Of the queued, those tried or ended, and not delivered."`
	Withdrawn int64 `json:"withdrawn" doc:"Of the queued, those that a stop took back."`
	Cancelled int64 `json:"cancelled" doc:"Of the queued, those that a bulk cancel gave up or dismissed."`
}

// Finished counts the calls that have been dealt with. It reaches Matched when the bulk action is done, and not when it is stopped.
func (c BulkCounts) Finished() int64 { return c.Skipped + c.Delivered + c.Failed + c.Cancelled }

// BulkCall is what a bulk action did to one call.
type BulkCall struct {
	ID       uuid.UUID   `json:"id"`
	API      string      `json:"api"`
	Workload string      `json:"workload"`
	Method   string      `json:"method" doc:"Empty once the call is past retention, as url and state are."`
	URL      string      `json:"url"`
	State    call.State  `json:"state" doc:"Of the call now."`
	Result   string      `json:"result" enum:"matched,skipped,unsafe,not_sealed,queued,withdrawn,failed,delivered,cancelled"`
	Status   int         `json:"status" doc:"What the API answered the attempt that the result rests on; 0 if nothing."`
	Reason   call.Reason `json:"reason" doc:"Why it was left alone or not delivered, where one reason says so."`
}

package wire

import (
	"time"

	"github.com/google/uuid"
)

// CodeTooCommon refuses to erase a value that most calls hold.
const CodeTooCommon Code = "too_common" // 409. Most calls hold the value to erase; allow_many goes ahead

// ErasureRequest asks for a value to be removed from everything that is stored.
type ErasureRequest struct {
	Value     string `json:"value" doc:"A person's e-mail address or id. It is never stored in clear, or shown again."`
	Note      string `json:"note,omitempty" doc:"Why; kept in the audit log, without the value."`
	DryRun    bool   `json:"dry_run,omitempty" doc:"Search and count, and remove nothing."`
	AllowMany bool   `json:"allow_many,omitempty" doc:"Go ahead although most calls hold the value."`
}

// ErasureState is how far an erasure has come.
type ErasureState string

const (
	ErasureSearching ErasureState = "searching"
	ErasureRemoving  ErasureState = "removing"
	ErasurePurging   ErasureState = "purging"
	ErasureDone      ErasureState = "done"
	ErasurePreview   ErasureState = "preview"
	ErasureRefused   ErasureState = "refused"
)

// Erasure is an erasure's progress.
type Erasure struct {
	ID           uuid.UUID    `json:"id" doc:"Also the id of its audit entry."`
	State        ErasureState `json:"state" enum:"searching,removing,purging,done,preview,refused" doc:"purging waits for ClickHouse to delete the replaced files. A dry run ends as preview."`
	DryRun       bool         `json:"dry_run"`
	Actor        string       `json:"actor"`
	Note         string       `json:"note"`
	CreatedAt    time.Time    `json:"created_at"`
	UpdatedAt    time.Time    `json:"updated_at"`
	Total        int64        `json:"total" doc:"Calls to search; an estimate until the search ends."`
	Searched     int64        `json:"searched"`
	Matched      int64        `json:"matched" doc:"Calls that hold the value."`
	Owed         int64        `json:"owed" doc:"Of those, the ones waiting for a retry. They are cancelled."`
	Undelivered  int64        `json:"undelivered" doc:"Of those, the ones that are failed, maxed_out or skipped. They are cancelled too."`
	Texts        int64        `json:"texts" doc:"Notes, filters and labels outside calls that hold the value."`
	Unreadable   int64        `json:"unreadable" doc:"Calls with a sealed copy that could not be opened or inflated, and so may still hold the value."`
	Sample       []uuid.UUID  `json:"sample" nullable:"false" doc:"Up to 20 of the matching calls."`
	Joined       int64        `json:"joined" doc:"Calls that are left, since they hold the value only within a longer name, such as user-10-b. It may be someone else's."`
	JoinedSample []uuid.UUID  `json:"joined_sample" nullable:"false" doc:"Up to 20 of those."`
	Detail       string       `json:"detail" doc:"Why it was refused, or what holds it up."`
}

// Running reports whether it has work left.
func (e Erasure) Running() bool {
	return e.State == ErasureSearching || e.State == ErasureRemoving || e.State == ErasurePurging
}

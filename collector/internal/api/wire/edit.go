package wire

import "github.com/google/uuid"

// Refusals of an edit.
const (
	CodeEdited      Code = "edited"       // 409. A fixed copy has replaced the call
	CodeNotEditable Code = "not_editable" // 409. Its body is truncated, unrecorded, or neither JSON nor a form
)

// Retry is the body of a retry of one call.
type Retry struct {
	Action
	JQ     *string `json:"jq,omitempty" doc:"A jq program that fixes the body. A copy is sent in place of the call."`
	DryRun bool    `json:"dry_run,omitempty" doc:"With jq: show the changes, and send nothing."`
}

// Fix is what a jq program makes of one call's body, with secrets removed.
type Fix struct {
	CallID     uuid.UUID `json:"call_id"`
	Changes    []Change  `json:"changes" nullable:"false"`
	Body       string    `json:"body"`
	Unsafe     bool      `json:"unsafe" doc:"It needs allow_duplicate: the API may already have the call, or its twin, and would not know the copy."`
	Superseded bool      `json:"superseded" doc:"It needs allow_overwrite."`
	Problem    string    `json:"problem,omitempty" doc:"In a bulk retry's preview: why this call cannot be fixed."`
}

// Change is one field's difference.
type Change struct {
	Path   string `json:"path" doc:"As jq writes it."`
	Before string `json:"before" doc:"JSON; empty if the field is added."`
	After  string `json:"after" doc:"JSON; empty if the field is removed."`
}

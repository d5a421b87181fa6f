// Package record turns what the pipeline saw into records: it removes the
// secrets, spools the result, and feeds the metrics and spans.
package record

import (
	"net/http"

	"github.com/outrigger-io/outrigger/agent/internal/extract"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Exchange is one attempt as it happened, secrets included. The URL and Error of
// its Record are raw; the recorder fills in Request and Response. The recorder
// changes nothing in an Exchange, and keeps no reference to it.
type Exchange struct {
	call.Record
	API            *policy.API // nil when the agent has no settings for it
	RequestHeader  http.Header
	Replaced       http.Header // old credentials, which are not recorded but may be echoed in the call
	ResponseHeader http.Header
	RequestBody    Capture
	ResponseBody   Capture
	LabelHeader    []string // the values of Outrigger-Labels
	Extracted      []extract.Value
	Secrets        []string // further values to remove, such as those that plugins added
	Urgent         bool     // a live record that bears on a promised call, and so must not wait or be shed
	Reserved       bool     // the spool has kept room for it
}

// Capture is the start of a body, as it was on the wire.
type Capture struct {
	Data     []byte
	Size     int64 // of the whole body, as far as it was read
	Complete bool  // Data is the whole body
}

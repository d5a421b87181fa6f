package record

import (
	"strings"

	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/shared/call"
)

// bareText is how much a record in its shortest form keeps of its URL, and of its error.
const bareText = 512

// shortenings are what an urgent record gives up, in turn, when the spool is nearly full. Its outcome is never among them.
var shortenings = [...]func(*call.Record){
	func(r *call.Record) {
		for _, message := range []*call.Message{&r.Request, &r.Response} {
			message.Body, message.Truncated = nil, message.Truncated || len(message.Body) > 0
		}
	},
	func(r *call.Record) { r.Sealed = nil },
	func(r *call.Record) {
		r.Request.Headers, r.Response.Headers = nil, nil
		r.Request.ContentType, r.Response.ContentType = "", ""
		r.Fields = ""
		r.URL, r.Error = clip(r.URL), clip(r.Error)
	},
}

func clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), bareText)], "") }

// addUrgent spools as much of a record as there is room for.
func (r *Recorder) addUrgent(d *draft, reserved bool) {
	for _, shorten := range shortenings {
		if r.options.Spool.Offer(d.encode()) {
			return
		}
		shorten(&d.record)
	}
	if reserved {
		r.options.Spool.AddReserved(d.encode())
	} else {
		r.options.Spool.Add(spool.Urgent, d.encode())
	}
}

package record

import (
	"net/http"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redact"
)

const (
	maxErrorBytes  = 2048
	maxPooledBytes = 512 << 10
)

// draft is the working memory for one record. Its record points into its buffers.
type draft struct {
	record   call.Record
	caller   trace.SpanContext
	redactor redact.Redactor
	text     []byte
	encoded  []byte
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

func newDraft() *draft { return drafts.Get().(*draft) }

func (d *draft) release() {
	d.record, d.caller = call.Record{}, trace.SpanContext{}
	if cap(d.text)+cap(d.encoded) <= maxPooledBytes {
		drafts.Put(d)
	}
}

// noSettings stands for an API that the policy does not have. It keeps no bodies.
var noSettings = &policy.API{Record: policy.Record{Bodies: policy.BodiesNone}}

// begin returns the settings that apply.
func (d *draft) begin(api *policy.API) *policy.API {
	if api == nil {
		api = noSettings
	}
	d.text = d.text[:0]
	d.redactor.Reset(api.Record.Redact, api.Retry.RefreshHeaders)
	d.redactor.Keep(api.Record.Keep)
	return api
}

// keep takes d.text with something appended, and returns that something.
func (d *draft) keep(grown []byte) []byte {
	added := grown[len(d.text):len(grown):len(grown)]
	d.text = grown
	return added
}

// clean sets d.record to the exchange without its secrets.
func (d *draft) clean(e *Exchange, logs *redact.LogFilter) {
	api, r, out := d.begin(e.API), &d.redactor, &d.record
	*out = e.Record
	if d.caller = callerOf(e.RequestHeader); out.TraceID == [16]byte{} {
		out.TraceID, out.SpanID = d.caller.TraceID(), d.caller.SpanID()
	}
	for _, secret := range e.Secrets {
		r.Learn(secret)
	}
	if len(e.Replaced) > 0 {
		r.Header(d.text, e.Replaced) // only to learn its secrets
	}
	out.Request = d.message(e.RequestHeader, &e.RequestBody)
	url := d.keep(r.URL(d.text, e.URL, api.Record.RedactPath))
	logs.Remember(r)
	out.Response = d.message(e.ResponseHeader, &e.ResponseBody)

	failed := e.Outcome != call.Delivered || e.Cause != ""
	if !e.Unlisted && (api.Record.Bodies == policy.BodiesAll || api.Record.Bodies == policy.BodiesFailures && failed) {
		d.body(&out.Request, e.RequestHeader, &e.RequestBody, api)
		d.body(&out.Response, e.ResponseHeader, &e.ResponseBody, api)
	}

	// Only now is every secret of the call known.
	for _, message := range []*call.Message{&out.Request, &out.Response} {
		message.Headers = r.Values(message.Headers, false)
		message.Body = r.Values(message.Body, message.Truncated)
		message.ContentType = d.cleanString(message.ContentType)
	}
	if url = r.Values(url, false); string(url) != e.URL {
		out.URL = string(url)
	}
	if len(e.Extracted) > 0 {
		out.Fields = d.fields(e)
	}
	out.Error = d.cleanString(e.Error)
	out.Error = out.Error[:min(len(out.Error), maxErrorBytes)]
}

func (d *draft) message(header http.Header, body *Capture) call.Message {
	return call.Message{
		Headers:     d.keep(d.redactor.Header(d.text, header)),
		ContentType: redact.ContentType(header),
		Size:        body.Size,
	}
}

func (d *draft) body(message *call.Message, header http.Header, body *Capture, api *policy.API) {
	if len(body.Data) == 0 {
		return
	}
	text, cut := d.redactor.Body(d.text, body.Data, header, int(api.Record.MaxBody))
	message.Body = d.keep(text)
	message.Truncated = len(message.Body) > 0 && (cut || !body.Complete || body.Size > int64(len(body.Data)))
}

// cleanString allocates only when it has something to remove.
func (d *draft) cleanString(s string) string {
	switch s {
	case "", "application/json", "application/json; charset=utf-8", "application/x-www-form-urlencoded":
		return s
	}
	raw := d.redactor.Values(d.keep(append(d.text, s...)), false)
	if clean := d.keep(d.redactor.Text(d.text, raw)); string(clean) != s {
		return string(clean)
	}
	return s
}

package pipeline

import (
	"net/http"
	"net/netip"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/gate"
	"github.com/outrigger-io/outrigger/agent/internal/limit"
	"github.com/outrigger-io/outrigger/agent/internal/record"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/agent/internal/verdict"
	"github.com/outrigger-io/outrigger/shared/call"
)

// attempt is one try at a call, from the gate to its record.
type attempt struct {
	record.Exchange
	pipeline *Pipeline
	config   *config

	request  *http.Request
	resolved netip.AddrPort // where the application was connecting, if it was redirected
	upload   *tee
	response *http.Response
	download tee
	search   *fieldSearch    // nil without record.extract
	events   *verdict.Events // nil unless the reply is an event stream
	envelope envelope
	failure  error // why there is no response

	maybeApplied  bool // by an earlier attempt or twin
	repeated      bool // the API has already failed this very operation
	anonymous     bool // it lacks a part of partition_by, so its partition may hold many accounts
	streams       bool // its reply is read while it is being made
	partitionOpen bool // it was refused by its partition's breaker

	turn     limit.Turn
	permit   gate.Permit
	holding  bool // the permit has yet to be reported
	recorded bool
}

// report tells the gate how the attempt went. Only the first call counts.
func (a *attempt) report() {
	if !a.holding {
		return
	}
	a.holding = false
	switch {
	case a.APIFailure && a.repeated && a.Status == http.StatusInternalServerError && !a.permit.Trial():
		a.permit.Report(gate.Neutral) // the request may be at fault, so one operation counts once
	case a.APIFailure:
		a.permit.Report(gate.Failure)
	case a.Status != 0 || a.Outcome == call.Delivered:
		a.permit.Report(gate.Success)
	default:
		a.permit.Report(gate.Neutral)
	}
}

// setBody gives the request a body that is in memory, which the transport then
// writes in one piece with the header.
func (a *attempt) setBody(body []byte) {
	a.upload = whole(body)
	upstream.SetWhole(a.request, body)
}

// exchange is the attempt as it stands, for the recorder.
func (a *attempt) exchange() *record.Exchange {
	a.Duration = time.Since(a.Start)
	if a.upload != nil {
		a.RequestBody = a.upload.capture(a.recordLimit())
		a.RequestBody.Size = max(a.RequestBody.Size, a.request.ContentLength)
	}
	if a.response != nil {
		a.ResponseHeader = a.response.Header
		a.ResponseBody = a.download.capture(a.recordLimit())
		if a.streams {
			a.FirstByte = max(a.FirstByte, a.download.beganAfter(a.Start))
		}
		if a.search != nil {
			a.Extracted = a.extracted()
		}
	}
	return &a.Exchange
}

// finish settles the permit and writes the record, unless that has been done.
func (a *attempt) finish() {
	a.returnTurn()
	a.report()
	if !a.recorded {
		a.recorded = true
		a.withRecord(a.pipeline.recorder.Record)
	}
}

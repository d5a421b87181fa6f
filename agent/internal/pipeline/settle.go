package pipeline

import (
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/agent/internal/twins"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// settle decides who owns the call from here, and returns what the application is told.
func (l *live) settle() *http.Response {
	var response *http.Response
	if l.Outcome == call.Delivered {
		response = l.settleDelivery()
	} else {
		response = l.settleFailure()
	}
	if l.DuplicateOf != uuid.Nil {
		response.Header[call.HeaderDuplicateOf] = []string{l.DuplicateOf.String()}
	}
	return response
}

func (l *live) settleDelivery() *http.Response {
	if l.identified {
		l.identifyBody()
		for l.twin.Found() && !l.pipeline.twins.Close(l.twin) {
			l.findTwin() // another twin has settled that one, and this may belong to the next
		}
		if l.twin.Found() {
			l.pipeline.newest.settled.Add(l.twin.First, time.Now())
		}
		if !l.twin.Owed {
			l.pipeline.twins.Follow(l.OrderKey, l.Identity.Content, l.Place, l.Start)
		}
		l.Urgent = l.Urgent || l.twin.Owed
		l.noteWrite()
	}
	if l.response == nil { // it was lost in a transform
		return l.answerFailure(uuid.Nil)
	}
	return &l.shown
}

func (l *live) settleFailure() *http.Response {
	l.upload.economize() // a body that cannot be kept is not promised
	l.finishUpload(uploadPatience)
	l.identifyBody()
	unsealed := l.seal()
	var owed uuid.UUID // the call whose promise covers this one
	switch final := l.Outcome == call.Permanent || l.Outcome == call.Unauthorized; {
	case l.inPlace != nil:
		l.Reason, l.Urgent = call.ReasonDuplicate, true
		if l.doubted {
			l.Reason = call.ReasonMaybeDuplicate
		} else {
			l.offerResult(l.inPlace, l.DuplicateOf)
		}
		l.finish()
		l.release()
		if l.inPlace.Header["Proxy-Status"] != nil {
			l.inPlace.Header[call.HeaderRetry] = []string{"none"}
		}
		return l.inPlace
	case l.twin.Owed && !final:
		l.Reason, l.Urgent, owed = call.ReasonDuplicate, true, l.DuplicateOf
	default:
		if l.Reason = l.whyNotPromised(unsealed); l.Reason == "" {
			l.promise()
		}
		if l.Promised {
			owed = l.ID
		}
	}
	if l.identified {
		l.rememberFailure()
	}
	return l.answerFailure(owed)
}

func (l *live) rememberFailure() {
	if l.withdraw != nil && (l.Outcome != call.Unknown || l.twin.Owed) {
		l.withdraw()
	}
	if !l.twin.Owed && (l.Promised || l.Outcome == call.Unknown) {
		l.pipeline.twins.Follow(l.OrderKey, l.Identity.Content, l.Place, l.Start)
	}
	window := l.API.Retry.CollapseWindow
	if l.unheard {
		window = 0 // or an application could be held back for as long as the collector is away
	}
	l.pipeline.twins.Failed(l.twin, twins.Failure{
		ID: l.ID, Address: l.write.Address, OrderKey: l.OrderKey, Identity: &l.Identity, Opaque: l.change().Opaque(), AddedKey: l.addedKey,
		Began: l.Start, Promised: l.Promised, Place: l.Place, MaybeApplied: l.Outcome == call.Unknown,
	}, window, time.Now())
}

// answerFailure tells the application of the failure, and of the promise if a call is owed.
func (l *live) answerFailure(owed uuid.UUID) *http.Response {
	var response *http.Response
	switch {
	case owed != uuid.Nil && l.API.Retry.Mode == policy.AcceptAndQueue:
		l.finish()
		l.release()
		response = accepted(owed)
	case l.response != nil:
		response = &l.shown // closing it writes the record
	default:
		l.finish()
		l.release()
		response = l.problem()
	}
	response.Header[call.HeaderRetry] = []string{"none"}
	if owed != uuid.Nil {
		response.Header[call.HeaderRetry] = []string{"scheduled"}
		l.offerResult(response, owed)
	}
	return response
}

package ledger

import (
	"cmp"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

type factKind string

const (
	kindOrigin     factKind = "origin"
	kindRequest    factKind = "request"
	kindWithdrawal factKind = "withdraw"
	kindClaim      factKind = "claim"
	kindResult     factKind = "result"
	kindRelease    factKind = "release"
	kindLapse      factKind = "lapse"
	kindReminder   factKind = "reminder"
	kindCancel     factKind = "cancel"
	kindEnd        factKind = "end"
	kindMove       factKind = "move"
	kindTurn       factKind = "turn"
)

// factRow is a row of the table facts, whose columns the kinds share.
type factRow struct {
	model.Stamp
	kind                             factKind
	round, attempt                   uint32
	ref                              uuid.UUID
	api, method, sender, credentials string
	partition                        call.Partition
	until                            time.Time
	outcome                          call.Outcome
	cause                            call.Cause
	status                           uint16
	state                            call.State
	reason                           call.Reason
	automatic, keyed, allowDuplicate bool
	size                             uint64
	orderKey                         call.Hash
	place                            call.Place
	endpoint                         string
	labels                           call.Pairs
}

func rowOf(fact model.Fact) factRow {
	r := factRow{Stamp: fact.Stamped()}
	switch f := fact.(type) {
	case model.Origin:
		r.kind, r.api, r.method, r.size, r.keyed = kindOrigin, f.API, f.Method, f.Size, f.Keyed
		r.automatic, r.state, r.reason, r.partition = f.Promised, f.State, f.Reason, f.Partition
		r.orderKey, r.place, r.endpoint, r.labels = f.OrderKey, f.Place, f.Endpoint, f.Labels
		r.setVerdict(f.Verdict)
	case model.Request:
		r.kind, r.ref, r.round, r.allowDuplicate, r.automatic = kindRequest, f.AskID, f.Round, f.AllowDuplicate, f.Automatic
		if !f.Urgent {
			r.until = f.At
		}
		// What the request overrules.
		if f.Apart {
			r.reason = call.ReasonDuplicate
		}
		if f.Overwrite {
			r.cause = call.CauseOvertaken
		}
	case model.Withdrawal:
		r.kind, r.ref = kindWithdrawal, f.AskID
	case model.Claim:
		r.kind, r.ref, r.round, r.attempt = kindClaim, f.ClaimID, f.Round, f.Attempt
		r.sender, r.until, r.automatic = f.Sender, f.Expires, f.Automatic
	case model.Result:
		r.kind, r.ref, r.credentials = kindResult, f.ClaimID, f.Credentials
		r.setVerdict(f.Verdict)
	case model.Release:
		r.kind, r.ref, r.cause, r.until = kindRelease, f.ClaimID, f.Cause, f.NotBefore
	case model.Lapse:
		r.kind, r.ref = kindLapse, f.ClaimID
	case model.Reminder:
		r.kind = kindReminder
	case model.Cancel:
		r.kind, r.ref, r.round = kindCancel, f.AuditID, f.Round
	case model.End:
		r.kind, r.ref, r.round, r.state, r.reason, r.cause = kindEnd, cmp.Or(f.Twin, f.Presumes), f.Round, f.State, f.Reason, f.Cause
		r.api, r.automatic = f.API, f.Promised
	case model.Turn:
		r.kind, r.round, r.attempt, r.automatic = kindTurn, f.Round, f.Seq, f.Front
	case model.Move:
		r.kind, r.attempt, r.api = kindMove, f.Seq, f.API
		if f.Unmatched {
			r.cause = call.CauseUnmatched
		}
	}
	return r
}

func (r *factRow) setVerdict(v model.Verdict) {
	r.outcome, r.cause, r.status, r.until = v.Outcome, v.Cause, v.Status, v.NotBefore
}

func (r *factRow) fact() model.Fact {
	until := r.until
	if until.Unix() <= 0 { // how the zero time is stored
		until = time.Time{}
	}
	verdict := model.Verdict{Outcome: r.outcome, Cause: r.cause, Status: r.status, NotBefore: until}
	switch r.kind {
	case kindOrigin:
		return model.Origin{
			Stamp: r.Stamp, Verdict: verdict, API: r.api, Method: r.method, Size: r.size, Keyed: r.keyed,
			Promised: r.automatic, State: r.state, Reason: r.reason, Partition: r.partition, OrderKey: r.orderKey, Place: r.place,
			Endpoint: r.endpoint, Labels: r.labels,
		}
	case kindRequest:
		return model.Request{
			Stamp: r.Stamp, AskID: r.ref, Round: r.round, Urgent: until.IsZero(), AllowDuplicate: r.allowDuplicate, Automatic: r.automatic,
			Apart: r.reason == call.ReasonDuplicate, Overwrite: r.cause == call.CauseOvertaken,
		}
	case kindWithdrawal:
		return model.Withdrawal{Stamp: r.Stamp, AskID: r.ref}
	case kindClaim:
		return model.Claim{Stamp: r.Stamp, ClaimID: r.ref, Round: r.round, Attempt: r.attempt, Sender: r.sender, Expires: until, Automatic: r.automatic}
	case kindResult:
		return model.Result{Stamp: r.Stamp, Verdict: verdict, ClaimID: r.ref, Credentials: r.credentials}
	case kindRelease:
		return model.Release{Stamp: r.Stamp, ClaimID: r.ref, Cause: r.cause, NotBefore: until}
	case kindLapse:
		return model.Lapse{Stamp: r.Stamp, ClaimID: r.ref}
	case kindReminder:
		return model.Reminder{Stamp: r.Stamp}
	case kindCancel:
		return model.Cancel{Stamp: r.Stamp, AuditID: r.ref, Round: r.round}
	case kindEnd:
		end := model.End{Stamp: r.Stamp, Round: r.round, State: r.state, Reason: r.reason, Cause: r.cause, Presumes: r.ref, API: r.api, Promised: r.automatic}
		if r.reason == call.ReasonDuplicate {
			end.Twin, end.Presumes = r.ref, uuid.Nil
		}
		return end
	case kindTurn:
		return model.Turn{Stamp: r.Stamp, Round: r.round, Seq: r.attempt, Front: r.automatic}
	case kindMove:
		return model.Move{Stamp: r.Stamp, Seq: r.attempt, API: r.api, Unmatched: r.cause == call.CauseUnmatched}
	}
	return model.Unrecognized{Stamp: r.Stamp}
}

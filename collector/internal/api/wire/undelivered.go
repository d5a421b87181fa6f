package wire

import (
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Undelivered is a page of the writes that wait for a person, in groups, the largest first.
type Undelivered struct {
	List[UndeliveredGroup]
	Total int64 `json:"total" doc:"The writes in all groups, on every page."`
}

// UndeliveredGroup is writes that failed alike, and so need the same remedy.
type UndeliveredGroup struct {
	API       string      `json:"api"`
	Reason    call.Reason `json:"reason"`
	Status    int         `json:"status" doc:"The API's latest; 0 when it gave none."`
	Method    string      `json:"method"`
	Endpoint  string      `json:"endpoint"`
	Count     int64       `json:"count"`
	Retryable int64       `json:"retryable" doc:"Of those, the ones whose request is kept."`
	OldestAt  time.Time   `json:"oldest_at"`
	NewestAt  time.Time   `json:"newest_at"`
	Sample    Sample      `json:"sample" doc:"The oldest."`
	Why       string      `json:"why"`
	Action    Remedy      `json:"action" enum:"retry,check,fix,dismiss"`
	Advice    string      `json:"advice" doc:"The action, in words."`
	Filter    CallFilter  `json:"filter" doc:"Selects exactly this group, as the body of a bulk retry or cancel."`
}

// Sample is one call of a group, with the start of the API's latest reply.
type Sample struct {
	ID  uuid.UUID `json:"id"`
	URL string    `json:"url"`
	Bodies
}

// Remedy is what fits a group.
type Remedy string

const (
	RemedyRetry   Remedy = "retry"
	RemedyCheck   Remedy = "check"
	RemedyFix     Remedy = "fix"
	RemedyDismiss Remedy = "dismiss"
)

// FixesBody reports whether what is to be fixed may be the bodies, and not the credentials or the key ring.
func (g UndeliveredGroup) FixesBody() bool {
	return g.Action == RemedyFix && g.Reason != call.ReasonUnauthorized && g.Reason != call.ReasonUnsealable
}

// Advise says what to do about a group.
func Advise(g UndeliveredGroup) (Remedy, string) {
	switch {
	case g.Reason == call.ReasonSuperseded:
		return RemedyDismiss, "Dismiss them: the API has newer data."
	case g.Retryable == 0:
		return RemedyDismiss, "No copy was kept. Have the application make them again, then dismiss them."
	case g.Reason == call.ReasonRedirected:
		return RemedyDismiss, "Have the application make them at the new address, then dismiss them."
	case g.Reason == call.ReasonUnsafe:
		return RemedyCheck, "Ask the API which it has applied. Retry the rest, and dismiss those."
	case g.Reason == call.ReasonMaybeDuplicate:
		return RemedyCheck, "Retry by id those that were meant as writes of their own, and dismiss the repeats."
	case g.Reason == call.ReasonCallerLeft, g.Reason == call.ReasonNotPromised, g.Reason == call.ReasonOptedOut, g.Reason == call.ReasonAnswered:
		return RemedyCheck, "The application may have seen to these itself. If it has, dismiss them; if not, retry."
	case g.Reason == call.ReasonUnauthorized:
		return RemedyFix, "Fix the credentials, then retry."
	case g.Reason == call.ReasonUnsealable:
		return RemedyFix, "Put their key back in the ring, then retry."
	case g.Reason == call.ReasonRejected || g.Status != 0 && call.OutcomeOf(g.Status) == call.Permanent:
		return RemedyFix, "Fix what the reply objects to before you retry, or dismiss them."
	case !call.Idempotent(g.Method) && g.Status != 0 && call.OutcomeOf(g.Status) == call.Unknown:
		return RemedyRetry, "Retry them once the API is well. It may have applied some, and the preview holds back those that are unsafe to repeat."
	}
	return RemedyRetry, "Retry them once the API is well."
}

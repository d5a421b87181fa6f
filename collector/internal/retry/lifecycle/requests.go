package lifecycle

import (
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Why a person's request on one call is refused.
var (
	ErrNotFound   = errors.New("no such call")
	ErrDelivered  = errors.New("the call has been delivered")
	ErrUnsafe     = errors.New("an earlier attempt may have been applied, and the call is not safe to repeat")
	ErrNotSealed  = errors.New("the call's request was not kept, so it cannot be sent again")
	ErrUnmatched  = errors.New("no API in the policy matches the call")
	ErrDuplicate  = errors.New("a twin of the call has been delivered, or is waiting to be")
	ErrSuperseded = errors.New("a newer write has replaced the call's")
	ErrCancelled  = errors.New("the call has already been cancelled")
	ErrDecided    = errors.New("someone has retried or cancelled the call meanwhile")
	ErrUnderWay   = errors.New("a retry of the call is already under way")
)

// doubleClick is how soon after a request another counts as the same gesture, even if the first has been answered.
const doubleClick = 500 * time.Millisecond

// Ask is a person's request for one more send.
type Ask struct {
	ID             uuid.UUID // the audit entry or bulk retry; asking again with it changes nothing
	AllowDuplicate bool      // permits one send that may repeat a write
	Overwrite      bool      // permits one send over a newer write
	Single         bool      // for one call, not a bulk retry: it goes to the front of its queue, and may be sent beside its twin
	Shown          time.Time // if set, AllowDuplicate covers only a doubt that there already was at this time
}

// Asks gives each call of one act its Ask. They differ only in what they allow.
type Asks func(id uuid.UUID) Ask

// OfAll is the Asks that asks the same of every call.
func (a Ask) OfAll(uuid.UUID) Ask { return a }

// Admit returns the facts that an Ask adds, or why it is refused. api is nil if none matches the call.
// A refusal may come with facts, which end the call's twins.
func (c *Call) Admit(ask Ask, api *policy.API, now time.Time) ([]model.Fact, error) {
	if ask.AllowDuplicate && !ask.Shown.IsZero() && api != nil {
		ask.AllowDuplicate = !c.safeWithTwins(api, ask.Shown) && !c.doubtedSince(ask.Shown)
	}
	waiting := c.Open() && c.Pending
	// A request that waits gives way only to one that asks for more.
	asksMore := waiting && (ask.Single && !c.Request.Urgent || ask.AllowDuplicate && !c.Request.AllowDuplicate || ask.Overwrite && !c.Request.Overwrite)
	justAsked := c.Request != nil && !c.Pending && now.Sub(c.Request.At) < doubleClick
	// A call that is still owed is left to the dispatcher, which looks at its twins before each send.
	var carrier *Call
	if !c.Open() {
		carrier = c.carrier(func(twin *Call) bool { return twin.Open() || twin.Child() != uuid.Nil })
	}
	_, reason := c.State()
	superseded := api != nil && c.Settings(api).Retry.Supersede && (reason == call.ReasonSuperseded || c.superseded())
	switch {
	case c.Delivered():
		return nil, ErrDelivered
	case c.Child() != uuid.Nil:
		return nil, ErrEdited
	case !c.HasSealed || c.erased:
		return nil, ErrNotSealed
	case api == nil:
		return nil, ErrUnmatched
	case waiting && !asksMore, c.Open() && len(c.Live) > 0:
		return nil, ErrUnderWay
	case superseded && !ask.Overwrite:
		return nil, ErrSuperseded
	case carrier != nil && (!ask.Single || !ask.AllowDuplicate):
		return carrier.Absorb(now), ErrDuplicate
	case !ask.AllowDuplicate && !c.safeWithTwins(api, now):
		return nil, ErrUnsafe
	case justAsked:
		return nil, ErrUnderWay
	}
	facts := c.add(model.Request{
		Stamp: c.stamp(now), AskID: ask.ID, Round: c.nextRound, Urgent: ask.Single, Automatic: c.Open() && c.automatic,
		AllowDuplicate: ask.AllowDuplicate, Overwrite: ask.Overwrite, Apart: carrier != nil,
	})
	return append(facts, c.Absorb(now)...), nil
}

// doubtedSince reports whether the call or a twin may have been applied by an attempt that ended after the given time.
func (c *Call) doubtedSince(t time.Time) bool {
	retried := func(h *History) bool {
		return slices.ContainsFunc(h.Retries, func(a Attempt) bool { return a.At.After(t) && inDoubt(a.Verdict, h.Origin.Keyed) })
	}
	for twin := range c.twins {
		if retried(&twin.History) || twin.Original.End.After(t) && inDoubt(twin.Origin.Verdict, twin.Origin.Keyed) {
			return true
		}
	}
	return retried(&c.History)
}

// Cancel returns the facts that give the call up, whatever has been asked of it so far.
func (c *Call) Cancel(auditID uuid.UUID, now time.Time) []model.Fact {
	return c.add(model.Cancel{Stamp: c.stamp(now), AuditID: auditID, Round: c.nextRound - 1})
}

// Withdraw is the fact that takes back an Ask's request.
func (h *History) Withdraw(askID uuid.UUID, now time.Time) model.Withdrawal {
	return model.Withdrawal{Stamp: h.stamp(now), AskID: askID}
}

// Asked reports whether the Ask has made its request of this call.
func (h *History) Asked(askID uuid.UUID) bool {
	return slices.ContainsFunc(h.Requests, func(r model.Request) bool { return r.AskID == askID })
}

// AttemptFor returns the attempt that answered the Ask's request, if it has had one.
func (h *History) AttemptFor(askID uuid.UUID) (_ Attempt, tried bool) {
	if i := slices.IndexFunc(h.Retries, func(a Attempt) bool { return a.AskID == askID }); i >= 0 {
		return h.Retries[i], true
	}
	return Attempt{}, false
}

// InFlight reports whether an attempt is on its way, and may yet deliver the call even if that has been cancelled.
func (h *History) InFlight(now time.Time) bool {
	return !h.Delivered() && slices.ContainsFunc(h.Live, func(claim model.Claim) bool { return h.Open() || now.Before(claim.Expires) })
}

// CancelledBy reports whether the act with this id has cancelled the call.
func (c *Call) CancelledBy(auditID uuid.UUID) bool {
	return slices.ContainsFunc(ofKind[model.Cancel](c.facts), func(cancel model.Cancel) bool { return cancel.AuditID == auditID })
}

// DecidedSince reports whether a person has retried or cancelled the call after the given time.
func (h *History) DecidedSince(t time.Time) bool { return h.decidedAt.After(t) }

// askBehind is the Ask that a claim answers, or zero.
func (h *History) askBehind(claim model.Claim) uuid.UUID {
	for _, request := range h.Requests {
		if request.Round == claim.Round && !claim.Automatic {
			return request.AskID
		}
	}
	return uuid.Nil
}

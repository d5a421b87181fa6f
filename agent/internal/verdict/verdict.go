// Package verdict says what an API's reply means: whether the call was applied,
// whether the API is in trouble, and how long to wait. It does no I/O.
//
// Where a reply can be read in two ways, it takes the one that neither repeats
// a write nor loses one in silence.
package verdict

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Call is the request that drew the reply.
type Call struct {
	Method       string
	URL          *url.URL // absolute
	Header       http.Header
	Retry        bool // sent by Outrigger, not by the application
	MaybeApplied bool // an earlier attempt may have been applied
	Keyed        bool // carries an idempotency key that the API honours
}

// Reply is what the API, or a gateway in front of it, answered.
type Reply struct {
	Status int
	Header http.Header
	// Body returns the inflated start of the body, and may be nil. It costs a read-ahead, so
	// it is called at most once, and for an ordinary live success only if a policy rule asks.
	Body func() []byte
}

// Verdict is the meaning of a reply.
type Verdict struct {
	Outcome    call.Outcome
	Cause      call.Cause
	APIFailure bool          // counts against the breaker
	RetryAfter time.Duration // on a success, until a spent quota is renewed
	// Follow is where a retry should be sent next, unchanged. The rest of the
	// verdict holds if it is not. The caller bounds the number of hops.
	Follow *url.URL
	// Unproven marks a live write's reply that is passed on as a success, but does
	// not show that the write was applied. It must settle no other call.
	Unproven bool
	Detail   string // one short sentence for operators; it never quotes the reply
}

// Of judges a reply. The API's outcome rules outrank all that is built in.
func Of(api *policy.API, c Call, r Reply, now time.Time) Verdict {
	e := exchange{call: c, status: r.Status, header: r.Header, read: r.Body}
	v := e.judge(api)
	if v.Outcome != call.Delivered {
		if v.Cause == "" {
			v.Cause = call.CauseStatus
		}
		v.RetryAfter = cmp.Or(e.wait(v.Outcome, now), v.RetryAfter)
	}
	if v.RetryAfter == 0 && e.maySayQuotaSpent() {
		v.RetryAfter = e.quotaWait(false, e.clock(now))
	}
	return v
}

func (e *exchange) judge(api *policy.API) Verdict {
	plain := Verdict{Outcome: call.OutcomeOf(e.status), APIFailure: call.TripsBreaker(e.status)}
	grpc := e.status == http.StatusOK && IsGRPC(e.header)
	if code := first(e.header, "Grpc-Status"); grpc && code != "" {
		plain = OfGRPC(code)
	}
	if rule := e.rule(api); rule != nil {
		v := Verdict{Outcome: rule.Outcome, APIFailure: plain.APIFailure}
		if v.Outcome != call.Delivered {
			v.RetryAfter = rule.RetryAfter
		}
		if rule.TripsBreaker != nil {
			v.APIFailure = *rule.TripsBreaker
		}
		return v
	}
	switch {
	case grpc || e.status < 200:
		return plain
	case e.status < 300:
		return e.success()
	case e.status < 400:
		return e.redirect()
	case e.status < 500:
		return e.refusal(plain)
	}
	if v, ok := e.soapFault(); ok {
		return v
	}
	return e.gateway(plain)
}

func (e *exchange) rule(api *policy.API) *policy.OutcomeRule {
	if len(api.Outcomes) == 0 {
		return nil
	}
	var body []byte
	answer := policy.Answer{Method: e.call.Method, Path: e.call.URL.Path, Status: e.status, Header: e.header}
	if api.NeedsBody(answer) {
		body = e.body()
	}
	return api.RuleFor(answer, body)
}

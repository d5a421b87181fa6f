package pipeline

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
	"github.com/outrigger-io/outrigger/agent/internal/verdict"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

const (
	// maxRetryReply is how much of the reply to a retry is read. Nobody waits for the rest.
	// Limit: how much of its reply a retry reads.
	maxRetryReply = 16 << 20
	// Limit: redirects that a retry follows.
	maxRedirects = 5
)

// Retry carries out an errand and records the result. It reports whether the whole API should be given a rest.
func (p *Pipeline) Retry(ctx context.Context, errand *control.Retry) (gated bool) {
	gated, _ = p.Carry(ctx, errand)
	return gated
}

// Carry is Retry, and also reports whether the call was delivered.
func (p *Pipeline) Carry(ctx context.Context, errand *control.Retry) (gated, delivered bool) {
	a := p.attemptFor(errand)
	gated = p.retry(ctx, a, errand)
	return gated, a.Outcome == call.Delivered
}

func (p *Pipeline) retry(ctx context.Context, a *attempt, errand *control.Retry) (gated bool) {
	release, lacking := a.makeRoom(len(errand.Sealed))
	defer release()
	defer a.download.stop()
	defer a.finish()
	if lacking != "" {
		a.decline(call.CauseAgentBusy, lacking)
		return true
	}
	body, ok := a.unseal(ctx, errand)
	if !ok {
		return false
	}
	if wait := p.throttles.left(a.API.Name, a.Partition); wait > 0 {
		a.decline(call.CauseThrottled, "")
		a.RetryAfter = wait
		return len(a.API.PartitionBy) == 0
	}

	if !a.passGate(ctx) {
		a.Declined = true
		return !a.partitionOpen
	}
	if !a.awaitTurn(ctx, errand) {
		return false
	}

	timeout := time.Duration(errand.TimeoutMs) * time.Millisecond
	if timeout <= 0 {
		timeout = a.API.Retry.Timeout
	}
	attemptCtx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	if !a.sendFollowing(attemptCtx, body, int(errand.Attempt)) {
		a.Declined = a.Outcome == call.NotSent && a.Cause == call.CauseAgentLost
		return false
	}
	defer a.response.Body.Close()
	a.download.keep, a.download.need = max(a.recordLimit(), a.API.Retry.MaxBody), budget.Wanted
	a.judgeReply()
	p.throttles.note(a.API.Name, a.Partition, a.RetryAfter)
	if !isStream(a.response) || a.isGRPC() {
		_, _ = io.CopyN(io.Discard, &a.download, maxRetryReply) // the tee keeps the error
		a.judgeEnd(ctx.Err() != nil)
	} else if a.searchesBody() { // the verdict stands, however the stream ends
		_, _ = io.CopyN(io.Discard, &a.download, maxRetryReply)
	}
	a.sealReply()
	return false
}

// unseal makes the errand's request, or declines the errand.
func (a *attempt) unseal(ctx context.Context, errand *control.Retry) (body []byte, ok bool) {
	sealed, err := a.config.keys.Open(a.ID, errand.Sealed)
	if err == nil {
		a.request, err = sealed.HTTP()
	}
	if err != nil {
		a.decline(call.CauseUnsealable, err.Error())
		return nil, false
	}
	api := a.config.policy.API(sealed.API)
	if api == nil || ctx.Err() != nil {
		a.decline(call.CauseAgentBusy, "the agent is stopping, or its policy lacks this API")
		return nil, false
	}
	if !a.mayReach(api, a.request.URL) {
		a.decline(call.CauseUnmatched, "the sealed request is for an address that this API does not match")
		return nil, false
	}
	api = a.atEndpoint(api)
	a.setAccount(api, sealed.Body)
	if call.Overwrites(sealed.Method) { // once delivered, it may supersede others
		a.Identity = a.config.keyer.Of(api, a.request, sealed.Body)
	}
	if !errand.Overwrite && a.overtaken(api) {
		a.decline(call.CauseOvertaken, "")
		return nil, false
	}

	header := a.request.Header
	a.Secrets = sealed.Secrets
	if verdict.IsGRPC(header) {
		a.request.ProtoMajor, a.request.ProtoMinor = 2, 0
	}
	a.RequestHeader, a.Replaced = header, a.refreshCredentials(api, sealed)
	a.API, a.Record.API = api, api.Name
	a.Method, a.URL, a.Keyed = sealed.Method, sealed.Origin+sealed.Target, hasKey(api, header)
	a.maybeApplied, a.repeated = errand.MaybeApplied, errand.LastStatus == http.StatusInternalServerError
	a.Credentials = fingerprint(a.config.keys.Keys[0], api, header)
	// A request transform may bring credentials of its own, which only sending can test.
	if a.Credentials == errand.RejectedCredentials && !api.TransformsRequests() {
		a.decline(call.CauseSameLogin, "")
		return nil, false
	}
	return sealed.Body, true
}

// mayReach keeps an API's plugins, client certificate and proxy to the addresses that it matches now.
func (a *attempt) mayReach(api *policy.API, u *url.URL) bool {
	if api.Retry.Via != a.config.keys.Workload {
		return api.Covers(u)
	}
	// A corporate proxy routes by the Host header, which another workload has chosen.
	named := *u
	named.Host = cmp.Or(a.request.Host, named.Host)
	return api.Covers(u) && api.Covers(&named)
}

// sendFollowing follows the redirects that ask for the same request at the same origin.
func (a *attempt) sendFollowing(ctx context.Context, body []byte, number int) bool {
	for hops := 0; ; hops++ {
		a.setBody(body)
		if !a.transmit(ctx, number) {
			return false
		}
		next := a.verdictOn(verdict.Reply{Status: a.response.StatusCode, Header: a.response.Header}).Follow
		lendsCredentials := len(a.API.Transforms) > 0 || a.API.Retry.Via == a.config.keys.Workload
		if next == nil || hops == maxRedirects || lendsCredentials && !a.mayReach(a.API, next) {
			return true
		}
		a.response.Body.Close()
		moved := *a.request // the transport may still be reading the old one
		moved.URL = next
		a.request, a.response, a.URL = &moved, nil, origin(next)+target(next)
		a.chargeRedirect(ctx)
	}
}

// sealReply keeps a delivery's reply for the application, which has not seen it.
func (a *attempt) sealReply() {
	size, whole := a.download.kept()
	if a.Outcome == call.Delivered && whole && size <= a.API.Retry.MaxBody && a.API.Retry.Mode != policy.Manual {
		a.envelope = envelope{body: &a.download, seal: func(body []byte) ([]byte, error) {
			return a.config.keys.SealReply(a.ID, &seal.Reply{Status: a.Status, Header: a.response.Header, Body: body})
		}}
	}
}

// Decline records that an errand was not tried.
func (p *Pipeline) Decline(errand *control.Retry, cause call.Cause) {
	a := p.attemptFor(errand)
	a.decline(cause, "")
	a.finish()
}

func (p *Pipeline) attemptFor(errand *control.Retry) *attempt {
	a := p.answer(call.KindRetry, errand.ErrandId, errand.Api)
	copy(a.ID[:], errand.CallId)
	copy(a.TraceID[:], errand.TraceId)
	copy(a.SpanID[:], errand.SpanId)
	return a
}

// answer begins the record of an errand. An API that the policy lacks gets the settings of unlisted hosts.
func (p *Pipeline) answer(kind call.Kind, errandID []byte, api string) *attempt {
	a := &attempt{pipeline: p, config: p.config.Load()}
	a.Kind, a.Start, a.Record.API = kind, time.Now(), api
	copy(a.ErrandID[:], errandID)
	if a.API = a.config.policy.API(api); a.API == nil {
		a.API = a.config.policy.Unlisted
	}
	return a
}

func (a *attempt) decline(cause call.Cause, detail string) {
	a.Declined, a.Outcome, a.Cause, a.Error = true, call.NotSent, cause, detail
}

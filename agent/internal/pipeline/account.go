package pipeline

import (
	"github.com/outrigger-io/outrigger/agent/internal/verdict"
	"github.com/outrigger-io/outrigger/shared/identity"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redact"
)

// findAccount works out a live call's partition and order key, reading the start of its body if they are there.
func (l *live) findAccount() {
	var body []byte
	if l.API.SelectsFromBody() && l.request.Header["Upgrade"] == nil && !verdict.IsGRPC(l.request.Header) {
		l.upload.readAhead(identity.SelectedBody, uploadPatience, uploadTotal)
		body = l.upload.capture(identity.SelectedBody).Data
	}
	l.setAccount(l.API, body)
}

// atEndpoint names the call, and returns the API as it applies to that name. It needs the request as the application sent it.
func (a *attempt) atEndpoint(api *policy.API) *policy.API {
	if len(api.Endpoints) == 0 {
		return api
	}
	a.Endpoint = api.EndpointOf(a.request.Method, a.request.URL, a.request.Header, redact.HidesSelected)
	return api.At(a.Endpoint)
}

// setAccount needs the request as the application sent it.
func (a *attempt) setAccount(api *policy.API, body []byte) {
	if len(api.PartitionBy) == 0 && len(api.Retry.OrderBy) == 0 {
		return
	}
	body = body[:min(len(body), identity.SelectedBody)]
	if encoding := a.request.Header.Get("Content-Encoding"); encoding != "" && api.SelectsFromBody() {
		body = redact.Inflated(body, encoding, identity.SelectedBody)
	}
	subject := identity.Subject{API: api, Request: a.request, Body: body}
	a.Partition = a.config.keyer.Partition(subject, redact.HidesSelected)
	a.anonymous = len(api.Retry.RefreshHeaders) > 0 && !subject.NamesAccount()
	a.OrderKey = a.config.keyer.OrderKey(subject, a.Partition)
}

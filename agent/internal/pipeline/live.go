package pipeline

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/twins"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/identity"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// live is the application's own attempt. It is also the body of the response
// that the application gets, since closing that ends the attempt.
type live struct {
	attempt
	shown    http.Response
	optedOut bool
	charged  int64                   // to the budget, for a body that was read whole
	cancel   context.CancelCauseFunc // nil without a timeout

	write                 identity.Write // valid if identified
	identified, bodyKnown bool
	addedKey              string
	unheard               bool   // the collector did not say what became of its first
	withdraw              func() // takes back its place among the newest writes; may be nil
	twin                  twins.Match
	doubted               bool           // it was held, though it may be a write of its own
	inPlace               *http.Response // a held twin's answer, if that is not the promise
}

// Forward makes a live call, and returns the API's response or the agent's own.
// It takes over the request, whose URL must be absolute and whose hop-by-hop
// headers must be gone. resolved, if valid, is the address that the application
// was connecting to. The caller must close the body, which for status 101 is
// also an io.Writer.
func (p *Pipeline) Forward(request *http.Request, resolved netip.AddrPort) *http.Response {
	config := p.config.Load()
	optedOut, labels := takeOwnHeaders(request.Header)
	if request.ContentLength == 0 {
		request.Body = http.NoBody
	}
	host, port := request.URL.Hostname(), policy.Port(request.URL)
	if config.policy.Bypassed(host, port) {
		return p.pass(request, resolved)
	}

	l := &live{optedOut: optedOut}
	l.LabelHeader = labels
	l.pipeline, l.config, l.request, l.resolved = p, config, request, resolved
	l.Kind, l.ID, l.Start = call.KindLive, call.NewID(), time.Now()
	l.Method, l.URL, l.RequestHeader = request.Method, origin(request.URL)+target(request.URL), request.Header
	if l.API = config.policy.Match(request.URL); l.API != nil {
		l.Record.API, l.API = l.API.Name, l.atEndpoint(l.API)
	} else {
		l.API, l.Unlisted = unlistedSettings(config.policy, request), true
		l.Record.API = p.unlisted.name(config.policy, host, port)
	}

	if l.identify() && l.admit(l.request.Context()) && l.passLimit(l.request.Context()) && l.send(l.request.Context()) {
		l.judge()
	}
	response := l.settle()
	response.Header[call.HeaderCallID] = []string{l.ID.String()}
	return closeIfEarly(response, request, l.upload)
}

// takeOwnHeaders removes the Outrigger-* headers, and returns what they asked for.
func takeOwnHeaders(header http.Header) (optedOut bool, labels []string) {
	for name, values := range header {
		if !strings.HasPrefix(name, "Outrigger-") {
			continue
		}
		switch name {
		case call.HeaderRetry:
			optedOut = len(values) > 0 && strings.EqualFold(values[0], "none")
		case call.HeaderLabels:
			labels = values
		}
		delete(header, name)
	}
	return optedOut, labels
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// target is the path and query as they were received.
func target(u *url.URL) string {
	path := upstream.Path(u)
	if path == "" {
		path = "/"
	}
	if u.RawQuery != "" || u.ForceQuery {
		return path + "?" + u.RawQuery
	}
	return path
}

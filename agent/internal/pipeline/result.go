package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redact"
	"github.com/outrigger-io/outrigger/shared/seal"
)

const (
	resultPath     = "/outrigger/results/" // then API/ID/TICKET
	resultPatience = 5 * time.Second
)

// resultBody is what a GET of an Outrigger-Result URL gives.
type resultBody struct {
	ID          uuid.UUID   `json:"id"`
	API         string      `json:"api"`
	State       call.State  `json:"state"`
	Reason      call.Reason `json:"reason"`
	DuplicateOf uuid.UUID   `json:"duplicate_of,omitzero"`
	Status      uint32      `json:"status,omitempty"`
	Headers     http.Header `json:"response_headers,omitempty"`
	Body        *string     `json:"response_body,omitempty"`
	Binary      []byte      `json:"response_body_base64,omitempty"`
}

// ServeResultsAt names the listener on which Result is served.
func (p *Pipeline) ServeResultsAt(listener netip.AddrPort) { p.resultsAt.Store(&listener) }

// resultHost is that listener, at an address which the request's sender can reach.
func (p *Pipeline) resultHost(request *http.Request) string {
	listener := p.resultsAt.Load()
	if listener == nil {
		return ""
	}
	address := listener.Addr()
	if local, ok := request.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok && address.IsUnspecified() {
		address = local.AddrPort().Addr().Unmap()
	}
	return netip.AddrPortFrom(address, listener.Port()).String()
}

func (l *live) offerResult(response *http.Response, id uuid.UUID) {
	if host := l.pipeline.resultHost(l.request); host != "" {
		response.Header[call.HeaderResult] = []string{"http://" + host + resultPath + l.API.Name + "/" + id.String() + "/" + l.config.keys.Ticket(id)}
	}
}

// AsksForResult reports whether a request to the proxy is for a result, directly or through the proxy itself.
func (p *Pipeline) AsksForResult(request *http.Request) bool {
	u := request.URL
	return strings.HasPrefix(u.Path, resultPath) && request.Method == http.MethodGet && (u.Host == "" || u.Host == p.resultHost(request))
}

// Result says what has become of a promised call.
func (p *Pipeline) Result(request *http.Request) *http.Response {
	config := p.config.Load()
	notFound := Problem{Status: http.StatusNotFound, Title: "No call has this result", ProxyError: "http_request_error"}
	name, rest, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, resultPath), "/")
	text, ticket, _ := strings.Cut(rest, "/")
	id, err := uuid.Parse(text)
	if err != nil || !config.keys.Honours(id, ticket) {
		return notFound.Response()
	}
	ctx, cancel := context.WithTimeout(request.Context(), resultPatience)
	defer cancel()
	result, err := p.collector.Result(ctx, &control.ResultRequest{CallId: id[:]})
	if err != nil {
		return Problem{
			Status: http.StatusServiceUnavailable, Title: "The collector cannot be asked just now; the promise stands", ProxyError: "destination_unavailable",
		}.Response()
	}
	body := describe(config.keys, id, result)
	if body.State == "" { // it is still in a spool, or retention has taken it
		api := cmp.Or(config.policy.API(name), config.policy.Unlisted)
		_, maxAge := api.RetryRange(func(r *policy.Retry) time.Duration { return r.MaxAge })
		if time.Since(call.CreatedAt(id)) > maxAge {
			return notFound.Response()
		}
		body.API, body.State, body.Reason = api.Name, call.Retrying, call.ReasonBackoff
	}
	encoded, _ := json.Marshal(body) // strings and numbers cannot fail
	response := ownResponse(http.StatusOK, "", "application/json", encoded)
	response.Header["Cache-Control"] = []string{"no-store"}
	return response
}

func describe(keys seal.Keys, id uuid.UUID, result *control.CallResult) resultBody {
	body := resultBody{ID: id, API: result.GetApi(), State: call.State(result.GetState()), Reason: call.Reason(result.GetReason()), Status: result.GetStatus()}
	carrier, _ := uuid.FromBytes(result.GetCallId()) // a bad id opens nothing
	if carrier != id {
		body.DuplicateOf = carrier
	}
	reply, err := keys.OpenReply(carrier, result.GetSealedReply())
	if err != nil {
		return body // there is none to give
	}
	body.Headers = reply.Header
	if inflated := redact.Inflated(reply.Body, first(reply.Header, "Content-Encoding"), maxRetryReply); reply.Header["Content-Encoding"] != nil && len(inflated) > 0 {
		reply.Body = inflated
		delete(body.Headers, "Content-Encoding")
		delete(body.Headers, "Content-Length")
	}
	if utf8.Valid(reply.Body) {
		body.Body = new(string(reply.Body))
	} else {
		body.Binary = reply.Body
	}
	return body
}

package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/shared/call"
)

// Problem is an answer that the agent gives in the API's place (RFC 9457).
type Problem struct {
	Status int        `json:"status"`
	Title  string     `json:"title"`
	Detail string     `json:"detail,omitempty"`
	Cause  call.Cause `json:"cause,omitempty"`
	API    string     `json:"api,omitempty"`
	ID     string     `json:"id,omitempty"`

	Partition *call.Partition `json:"partition,omitempty"` // whose breaker is open; it may be the empty one

	ProxyError string `json:"-"` // an error type of RFC 9209
}

// problemBody repeats the problem where the vendors' SDKs look for an error.
type problemBody struct {
	Problem
	OK      bool        `json:"ok"`
	Message string      `json:"message"`
	Error   vendorError `json:"error"`
}

type vendorError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

// hopeless is a wait that outlasts any SDK's own retries.
const hopeless = time.Minute

// problem answers an attempt that has no reply.
func (a *attempt) problem() *http.Response {
	p := problemOf(a.Cause, a.failure)
	p.API, p.ID = a.Record.API, a.ID.String()
	if a.Cause == call.CauseCallerLeft && a.Outcome == call.Unknown && errors.Is(a.failure, context.Canceled) {
		// One that only half-closed is still listening, and must not take this for a rejection.
		p.Status, p.Title, p.ProxyError = http.StatusBadGateway, "The caller closed its side of the connection, which cancelled the call. The API may have acted", "connection_terminated"
	}
	if a.partitionOpen {
		p.Title, p.Partition = "The partition's circuit breaker is open", &a.Partition
		p.Detail = "Calls to partition " + strconv.Quote(string(a.Partition)) + " are refused. Those to the API's others are not affected."
	}
	response := p.Response()
	if a.Cause == call.CauseRateLimited {
		response.Header["Retry-After"] = []string{strconv.FormatInt(int64(max((a.RetryAfter+time.Second-1)/time.Second, 1)), 10)}
	}
	if a.Cause != call.CauseBreakerOpen && a.Cause != call.CauseForcedOpen {
		return response
	}
	// SDKs sleep for as long as they are told, and an open breaker must not make them slower.
	if most := a.API.Breaker.MaxRetryAfter; most > 0 {
		seconds := min((a.RetryAfter+time.Second-1)/time.Second, most/time.Second)
		response.Header["Retry-After"] = []string{strconv.FormatInt(int64(seconds), 10)}
	}
	if a.RetryAfter > hopeless {
		discourageRetries(response.Header)
	}
	return response
}

// discourageRetries speaks to the SDKs of Stripe, and to those of OpenAI, Anthropic and their kind.
func discourageRetries(header http.Header) {
	header["Stripe-Should-Retry"], header["X-Should-Retry"] = []string{"false"}, []string{"false"}
}

// problemOf maps every way in which a call gets no reply to its answer. err may be nil.
func problemOf(cause call.Cause, err error) Problem {
	p := Problem{Status: http.StatusBadGateway, Cause: cause}
	if err != nil {
		p.Detail = err.Error()
	}
	switch cause {
	case call.CauseBreakerOpen, call.CauseForcedOpen:
		p.Status, p.Title, p.ProxyError = http.StatusServiceUnavailable, "The API's circuit breaker is open", "destination_unavailable"
	case call.CauseDuplicate:
		p.Status, p.Title, p.ProxyError = http.StatusServiceUnavailable, "This call repeats one that is already queued for retry", "destination_unavailable"
	case call.CauseRateLimited:
		p.Status, p.Title, p.ProxyError = http.StatusTooManyRequests, "The account's rate limit has no room for this call", "http_request_denied"
	case call.CauseInOrder:
		p.Status, p.Title, p.ProxyError = http.StatusServiceUnavailable, "An earlier call of this order key may still be queued", "destination_unavailable"
	case call.CauseTimeout:
		p.Status, p.Title, p.ProxyError = http.StatusGatewayTimeout, "The API did not answer in time", "http_response_timeout"
	case call.CauseDNS:
		p.Title, p.ProxyError = "The API's name could not be resolved", "dns_error"
	case call.CauseConnect:
		p.Title, p.ProxyError = "The API could not be reached", "destination_unavailable"
		if errors.Is(err, syscall.ECONNREFUSED) {
			p.ProxyError = "connection_refused"
		} else if errors.Is(err, upstream.ErrLoop) {
			p.ProxyError = "proxy_loop_detected"
		}
	case call.CauseTLS:
		p.Title, p.ProxyError = "The TLS handshake with the API failed", "tls_protocol_error"
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			p.Title, p.ProxyError = "The API's certificate was not accepted", "tls_certificate_error"
		}
	case call.CauseTransform:
		// A plugin's error may quote a secret that the application is not meant to have.
		p.Title, p.ProxyError, p.Detail = "A transform failed", "proxy_internal_error", "The call's record has the reason."
	case call.CauseCallerLeft:
		p.Status, p.Title, p.ProxyError = http.StatusBadRequest, "The request ended early", "http_request_error"
	default:
		p.Title, p.ProxyError = "The connection to the API broke", "connection_terminated"
		if errors.Is(err, upstream.ErrBadReply) {
			p.Title, p.ProxyError = "The API's reply cannot be passed on", "http_protocol_error"
		}
	}
	return p
}

// Response is the problem as HTTP.
func (p Problem) Response() *http.Response {
	parameters := "; error=" + p.ProxyError
	if p.Cause != "" {
		parameters += `; details="` + string(p.Cause) + `"`
	}
	message := "Outrigger: " + p.Title
	if p.Detail != "" {
		message += ": " + p.Detail
	}
	body, _ := json.Marshal(problemBody{ // strings and numbers cannot fail
		Problem: p, Message: message, Error: vendorError{Type: "outrigger_" + cmp.Or(string(p.Cause), p.ProxyError), Message: message},
	})
	return ownResponse(p.Status, parameters, "application/problem+json", body)
}

// accepted has no "id", which an SDK would hand on as that of the vendor's object.
func accepted(id uuid.UUID) *http.Response {
	body := `{"outrigger_call_id":"` + id.String() + `","state":"` + string(call.Retrying) + `"}`
	return ownResponse(http.StatusAccepted, `; details="queued"`, "application/json", []byte(body))
}

func ownResponse(status int, proxyParameters, contentType string, body []byte) *http.Response {
	body = append(body, '\n')
	return &http.Response{
		StatusCode: status,
		ProtoMajor: 1,
		ProtoMinor: 1,
		Header: http.Header{
			"Proxy-Status":   {"outrigger" + proxyParameters},
			"Content-Type":   {contentType},
			"Content-Length": {strconv.Itoa(len(body))},
		},
		ContentLength: int64(len(body)),
		Body:          io.NopCloser(bytes.NewReader(body)),
	}
}

package upstream

import (
	"errors"
	"net"

	"github.com/outrigger-io/outrigger/shared/call"
)

var (
	// ErrLoop means that the destination is one of the agent's own listeners.
	ErrLoop = errors.New("the destination is the agent's own port")

	errBadProxy = errors.New("the policy's proxy is not a URL")
	errNoResend = errors.New("the API closed the connection without an answer")
)

// Error is a request that got no reply, or a connection that was not made.
type Error struct {
	Cause call.Cause
	// Sent is false only when the API cannot have acted on the request.
	Sent bool
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// unsent names the step at which a connection failed.
func unsent(err error, handshaking bool) *Error {
	cause := call.CauseConnect
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		cause = call.CauseDNS
	} else if handshaking {
		cause = call.CauseTLS
	}
	return &Error{Cause: cause, Err: err}
}

// broken names the failure of a connection that a request had been given to.
func broken(err error) *Error {
	cause := call.CauseReset
	if op, ok := errors.AsType[*net.OpError](err); ok {
		switch {
		case op.Timeout():
			cause = call.CauseTimeout
		case op.Op == "remote error": // an alert: in TLS 1.3 a client certificate is refused this late
			cause = call.CauseTLS
		}
	}
	return &Error{Cause: cause, Sent: true, Err: err}
}

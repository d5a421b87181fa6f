package upstream

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// maxTries bounds the tries of a request that the API keeps turning away unprocessed.
// Limit: tries at sending such a request.
const maxTries = 5

// send is one attempt at a request, over as many connections as that takes.
type send struct {
	pool    *Pool
	caller  *Caller // nil for the agent's own requests
	to      target
	request *http.Request
	replay  *replay // nil unless the body is a stream that went out in HTTP/2

	read    bool // it may be repeated within the attempt
	borrows bool // it may use a spare connection
	signsIn bool
}

// Send makes one attempt at a request, and follows no redirect. A valid
// resolved address is where a direct connection goes, instead of the URL's host.
// The context of an application's call must carry its Caller. ProtoMajor 2 asks
// for HTTP/2: offered in TLS, and assumed without.
//
// A request is written again only if the API cannot have acted on it, or if it
// is a read. Send may add an empty User-Agent to the header.
func (p *Pool) Send(ctx context.Context, api *policy.API, request *http.Request, resolved netip.AddrPort) (*http.Response, *Error) {
	c, failure := p.client(api)
	if err := validate(request); err != nil {
		failure = unsent(err, false)
	}
	if failure != nil {
		return nil, failure
	}
	s := send{pool: p, caller: CallerOf(ctx), to: c.target(request, resolved), signsIn: SignsIn(request.Header["Authorization"])}
	s.request = outgoing(ctx, request, s.to)
	s.read = IsRead(request.Method) && (!hasBody(request) || request.GetBody != nil)
	// A keyed retry that meets a dead connection costs one attempt, and no application sees it.
	keyedRetry := s.caller == nil && api != nil && request.Header.Get(api.Retry.Idempotency.Header) != ""
	s.borrows = (s.read || keyedRetry) && !s.signsIn

	response, failure := s.run(ctx)
	if s.replay != nil {
		s.replay.settle()
	}
	return response, failure
}

func (s *send) run(ctx context.Context) (*http.Response, *Error) {
	sent := false
	for try, from := 1, anyConnection; ; try++ {
		conn, failure := s.acquire(ctx, from)
		if failure != nil {
			failure.Sent = sent
			if hasBody(s.request) {
				s.request.Body.Close()
			}
			return nil, failure
		}
		if conn.multiplexed() && s.replay == nil && hasBody(s.request) && s.request.GetBody == nil {
			s.replay = newReplay(s.request, s.pool.Budget)
			s.rewind()
		}
		response, failure := conn.roundTrip(s.request, conn.release)
		if failure == nil {
			return response, nil
		}
		repeat := s.read && !sent
		sent = sent || failure.Sent
		failure.Sent = sent

		switch {
		case failure.remedy == refused && try == 1:
			// The refusing connection is retired. The streams that it turned away share the next.
		case failure.remedy == refused, failure.remedy == dropped && repeat && conn.reused:
			from = newConnection
		case failure.remedy == needsHTTP1 && repeat:
			s.to.http2, from = false, anyConnection
		default:
			return nil, failure
		}
		if try == maxTries || ctx.Err() != nil || !s.rewind() {
			return nil, failure
		}
	}
}

// rewind readies a copy of the request, since the last connection may still be looking at the old one.
func (s *send) rewind() bool {
	again, ok := *s.request, true
	switch {
	case s.replay != nil:
		again.Body, again.Trailer, ok = s.replay.open()
	case hasBody(&again) && again.GetBody == nil:
		ok = false
	case hasBody(&again):
		var err error
		again.Body, err = again.GetBody()
		ok = err == nil
	}
	s.request = &again
	return ok
}

type choice int

const (
	anyConnection choice = iota
	newConnection        // on which this request is the first
)

func (s *send) acquire(ctx context.Context, from choice) (lease, *Error) {
	if err := context.Cause(ctx); err != nil {
		return lease{}, unsent(err, false)
	}
	spare := &s.pool.spare
	var home *holder
	switch {
	case s.caller != nil:
		home = &s.caller.holder
	case s.borrows:
		home = spare
	default:
		home = &holder{closed: true}
	}
	for wait := s.to.http2; from == anyConnection; wait = false {
		conn := home.take(s.to, s.signsIn)
		if conn == nil && s.borrows && home != spare {
			conn = spare.take(s.to, false)
		}
		if conn != nil {
			return lease{held: conn, reused: true}, nil
		}
		if !wait {
			break
		}
		// Streams that start together need one connection, not one each.
		opening, mine := home.joinOpening(s.to)
		if mine {
			conn, failure := s.open(ctx, home)
			home.endOpening(s.to, opening, failure, ctx.Err() != nil)
			return conn, failure
		}
		if failure := opening.await(ctx); failure != nil {
			return lease{}, failure
		}
	}
	return s.open(ctx, home)
}

func (s *send) open(ctx context.Context, home *holder) (lease, *Error) {
	spare := &s.pool.spare
	if !s.borrows {
		spare.evict(s.to) // which the new one will replace, so that spares do not pile up
	}
	w, failure := s.to.open(ctx)
	if failure != nil {
		if s.caller != nil && s.to.resolved.IsValid() && ctx.Err() == nil && !failure.Local {
			s.caller.stranded.Store(true)
		}
		return lease{}, failure
	}
	conn := &held{wire: w, to: s.to, calls: 1, signedIn: s.signsIn}
	if home != spare {
		conn.heir = spare
	}
	home.add(conn, s.pool.maxAge)
	return lease{held: conn}, nil
}

// lease is one call's use of a connection.
type lease struct {
	*held
	reused bool
}

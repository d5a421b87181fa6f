package proxy

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/pipeline"
	"github.com/outrigger-io/outrigger/agent/internal/trust"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// pinningTime is how soon after the handshake a close can be a verdict on the certificate.
	pinningTime = 2 * time.Second
	// unlistedIdle is how long an opened connection that should not be may idle. One in use is closed by its next reply.
	unlistedIdle = 20 * time.Second
)

// inspected is a TLS connection that the agent has opened.
type inspected struct {
	conn   *tls.Conn
	to     pipeline.Destination
	visit  trust.Visit
	shaken time.Time

	under     atomic.Pointer[policy.Policy] // the latest that is known to open its host
	used      atomic.Bool
	idleSince atomic.Int64 // in Unix nanoseconds; 0 during a call
}

// watchOpened learns from an opened connection whether its client took the certificate.
func (p *Proxy) watchOpened(conn net.Conn, state http.ConnState) {
	route := routeOf(conn)
	if route == nil || route.inspected == nil {
		return
	}
	c := route.inspected
	switch now := time.Now(); state {
	case http.StateNew:
		c.idleSince.Store(now.UnixNano())
		c.under.Store(p.options.Pipeline.Policy())
		p.inspected.Store(c, nil)
	case http.StateActive:
		c.idleSince.Store(0)
		if c.used.Swap(true) {
			c.visit.Called(now)
		} else {
			c.visit.Accepted(now)
		}
	case http.StateIdle:
		c.idleSince.Store(now.UnixNano())
	case http.StateClosed, http.StateHijacked:
		p.inspected.Delete(c)
		if !c.used.Load() && now.Sub(c.shaken) < pinningTime && p.draining.Err() == nil {
			p.noteRefusal(c.to, c.visit, trust.Unused)
		}
	}
}

// outdated reports whether the policy no longer opens the host, and otherwise notes that it does. c may be nil.
func (p *Proxy) outdated(c *inspected) bool {
	if c == nil {
		return false
	}
	current := p.options.Pipeline.Policy()
	if c.under.Load() == current {
		return false
	}
	if !current.Inspects(c.to.Host, c.to.Port) {
		return true
	}
	c.under.Store(current)
	return false
}

func (p *Proxy) closeOutdated(now time.Time) {
	for key := range p.inspected.Range {
		c := key.(*inspected)
		if since := c.idleSince.Load(); p.outdated(c) && since != 0 && now.UnixNano()-since >= int64(unlistedIdle) {
			p.inspected.Delete(c)
			go c.conn.Close() // which may wait to write its alert
		}
	}
}

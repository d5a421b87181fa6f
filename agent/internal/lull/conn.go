// Package lull ends a tunnel between two requests.
//
// Plain HTTP/1 says where each reply ends. Inside TLS only the size and time of each record show,
// so the end is inferred from who spoke last, and from the replies that the tunnel has carried
// before. In doubt, the tunnel stays open.
package lull

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

const (
	// pause is the silence that parts two bursts. A reply with one inside is a stream.
	pause = 200 * time.Millisecond
	// Limit: the silence after which a TLS tunnel to a newly listed host is closed.
	longSilence = 25 * time.Second
	// leastIdle keeps Poll from closing under a client that is about to send.
	leastIdle = time.Second
)

// follower keeps track of the turns in one protocol.
type follower interface {
	sent(p []byte, now time.Time)
	received(p []byte, now time.Time)
	// between tells how long a silence since when would show that no request is under way.
	between(now time.Time) (since time.Time, silence time.Duration, ok bool)
}

// API is the far side of a tunnel.
type API interface {
	io.ReadWriteCloser
	CloseWrite() error
	SetReadDeadline(time.Time) error
}

// Conn is an API that can be ended between requests. Reading it then gives io.EOF.
type Conn struct {
	API

	mu       sync.Mutex
	follower follower // nil until the client speaks, and for good if that is not HTTP or TLS
	begun    bool
	wanted   bool      // to end
	reading  time.Time // since when Read has waited; zero while the client is being written to
	ended    bool
}

// Write takes what the client sends. Once the tunnel has ended, nothing more reaches the API.
func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	if !c.begun && len(p) > 0 {
		c.begun, c.follower = true, followerFor(p)
	}
	if c.follower != nil {
		c.follower.sent(p, time.Now())
	}
	ended := c.ended
	c.mu.Unlock()
	if ended {
		return 0, net.ErrClosed
	}
	return c.API.Write(p)
}

func followerFor(first []byte) follower {
	switch {
	case first[0] == recordHandshake:
		return newSecure(first)
	case isRequest(first):
		return &plain{}
	}
	return nil
}

// Read keeps back what may be the end of a reply until a pause has shown that it is. The end of
// the tunnel then follows it at once, before a busy client has sent its next request.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.read(p)
	for err == nil {
		silence, ok := c.nearEnd()
		if !ok || silence > 0 && n == len(p) {
			break
		}
		if silence > 0 {
			_ = c.SetReadDeadline(time.Now().Add(silence)) // a failure shows in the read
			var more int
			more, err = c.read(p[n:])
			_ = c.SetReadDeadline(time.Time{})
			if n += more; !errors.Is(err, os.ErrDeadlineExceeded) {
				continue
			}
			err = nil
		}
		if c.endIf(func(_ time.Time, silence time.Duration) bool { return silence <= pause }) {
			err = io.EOF
		}
		break
	}
	return n, err
}

func (c *Conn) read(p []byte) (int, error) {
	c.mu.Lock()
	c.reading = time.Now()
	c.mu.Unlock()
	n, err := c.API.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading = time.Time{}
	switch {
	case c.ended:
		return 0, io.EOF
	case c.follower != nil && n > 0:
		c.follower.received(p[:n], time.Now())
	case n > 0:
		c.begun = true // the server spoke first, so this is not HTTP
	}
	return n, err
}

func (c *Conn) nearEnd() (silence time.Duration, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.wanted || c.follower == nil {
		return 0, false
	}
	_, silence, ok = c.follower.between(time.Now())
	return silence, ok && silence <= pause
}

// endIf asks due under the lock, so that no request slips in before the end.
func (c *Conn) endIf(due func(since time.Time, silence time.Duration) bool) bool {
	c.mu.Lock()
	if c.wanted && !c.ended && c.follower != nil {
		since, silence, ok := c.follower.between(time.Now())
		c.ended = ok && due(since, silence)
	}
	ended := c.ended
	c.mu.Unlock()
	if ended {
		c.Close()
	}
	return ended
}

// Poll says whether the tunnel should end, and ends it if it is idle. Call it about once a second.
// It reports whether the tunnel has ended.
func (c *Conn) Poll(wanted bool) bool {
	c.mu.Lock()
	c.wanted = wanted
	c.mu.Unlock()
	return c.endIf(func(since time.Time, silence time.Duration) bool {
		// While a slow client is written to, the API only seems silent.
		return !c.reading.IsZero() && time.Since(c.reading) >= pause && time.Since(since) >= max(silence, leastIdle)
	})
}

// Followed reports whether the tunnel may carry HTTP.
func (c *Conn) Followed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.follower != nil
}

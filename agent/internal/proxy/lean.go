package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/upstream"
)

// unwatched is how long a call runs before a goroutine listens for its caller's leaving.
// Nothing is promised on that goroutine's word: the pipeline asks the connection itself.
const unwatched = 20 * time.Millisecond

var leanReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, serverBuffer) }}

// lean serves a connection's ordinary requests on one goroutine, with one read and one write for
// each. It gets the connection from a server that has just served one, and gives it back for any other.
type lean struct {
	proxy  *Proxy
	conn   *parkable
	route  *route
	reader *bufio.Reader
	ctx    context.Context
	hangUp context.CancelFunc

	watcher  *time.Timer
	watching bool
	watched  chan struct{}
	idle     atomic.Bool // whoever clears it owns the connection: a request, or the shutdown
}

// departure is where a connection goes from the lean path.
type departure int

const (
	toItsEnd departure = iota
	toServer
	toPark
)

func (p *Proxy) serveLean(c *parkable) {
	l := &lean{proxy: p, conn: c, route: routeOf(c), reader: leanReaders.Get().(*bufio.Reader), watched: make(chan struct{})}
	l.reader.Reset(c.Conn)
	l.watcher = time.AfterFunc(time.Hour, l.watch)
	l.watcher.Stop()
	l.ctx, l.hangUp = context.WithCancel(p.callers.of(c).Own(p.running))
	if l.route != nil {
		l.ctx = context.WithValue(l.ctx, routeKey{}, l.route)
	}
	stopDraining := context.AfterFunc(p.draining, func() {
		if l.idle.Swap(false) {
			c.Conn.Close()
		}
	})
	stopRunning := context.AfterFunc(p.running, func() { c.Conn.Close() })

	to := l.serve()
	stopDraining()
	stopRunning()
	l.hangUp()
	if to != toItsEnd { // at its end, a relay may still be reading
		l.reader.Reset(nil)
		leanReaders.Put(l.reader)
	}
	switch to {
	case toPark:
		p.park(c)
	case toServer:
		p.giveBack(c)
	case toItsEnd:
		p.end(c)
	}
}

func (l *lean) serve() departure {
	p, c := l.proxy, l.conn
	for {
		_ = c.Conn.SetReadDeadline(time.Now().Add(p.options.Limits.Idle)) // a failure shows in the read
		if l.reader.Buffered() == 0 {
			if p.waiting.Add(1) > maxWaiting {
				p.waiting.Add(-1)
				return toPark
			}
			spoke := l.await()
			if p.waiting.Add(-1); !spoke {
				return toItsEnd
			}
		}
		if c.skipBlankLine(l.reader) {
			continue
		}
		request, unread := p.readOrdinary(l.reader, l.route)
		if request == nil {
			c.unread = unread
			return toServer
		}
		if !l.call(request) {
			return toItsEnd
		}
	}
}

func (l *lean) await() (spoke bool) {
	if l.idle.Store(true); l.proxy.draining.Err() != nil {
		return false
	}
	_, err := l.reader.Peek(1)
	return l.idle.Swap(false) && err == nil
}

// call serves one request, and reports whether the connection can carry another.
func (l *lean) call(request *http.Request) (reusable bool) {
	p := l.proxy
	p.active.Add(1)
	defer p.active.Add(-1)
	if p.draining.Err() != nil {
		return false // the shutdown may already have found no call under way
	}
	defer func() {
		if fault := recover(); fault != nil {
			p.options.Log.Error("a call panicked", "panic", fault, "stack", string(debug.Stack()))
		}
	}()
	p.watchOpened(l.conn, http.StateActive)
	defer p.watchOpened(l.conn, http.StateIdle)
	l.conn.posted = request.Method == http.MethodPost
	_ = l.conn.Conn.SetReadDeadline(time.Time{})
	request = request.WithContext(l.ctx)
	detach(request)

	l.watching = true
	l.watcher.Reset(unwatched)
	defer l.unwatch()

	e := &exchange{Context: l.ctx, proxy: p}
	if l.route != nil {
		e.resolved = l.route.address(request)
	}
	response, closing := e.answer(request)
	defer response.Body.Close()
	closing = closing || p.draining.Err() != nil
	return l.reply(e, response, request.Method, closing) == nil && !closing && l.ctx.Err() == nil
}

// detach reads a request's body, so that nothing else reads the connection. One that is cut short fails where it was cut.
func detach(request *http.Request) {
	if request.ContentLength == 0 {
		return
	}
	body := make([]byte, request.ContentLength)
	if n, err := io.ReadFull(request.Body, body); err != nil {
		request.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body[:n]), cutShort{}))
	} else {
		upstream.SetWhole(request, body)
	}
}

type cutShort struct{}

func (cutShort) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

// watch ends the call's context if the application hangs up. What it sends instead stays in the reader.
func (l *lean) watch() {
	var err error
	for err == nil {
		_, err = l.reader.Peek(l.reader.Buffered() + 1)
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, bufio.ErrBufferFull) {
		l.hangUp()
	}
	l.watched <- struct{}{}
}

func (l *lean) unwatch() {
	if l.watching && !l.watcher.Stop() {
		_ = l.conn.Conn.SetReadDeadline(time.Unix(1, 0)) // if it fails, so has the read
		<-l.watched
		_ = l.conn.Conn.SetReadDeadline(time.Time{})
	}
	l.watching = false
}

// rest is the connection from its first unread byte.
func (l *lean) rest() net.Conn {
	l.unwatch()
	head, _ := l.reader.Peek(l.reader.Buffered())
	return &peeked{Conn: l.conn.Conn, head: head}
}

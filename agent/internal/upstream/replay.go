package upstream

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
)

const (
	// Limit: body already sent of a request that HTTP/2 declared unprocessed, and that is sent again.
	maxReplay = 1 << 20
	pieceSize = 32 << 10
)

// replay lets a streamed body be read from its start again, until more than
// maxReplay has been read or it is settled. The source is read in a goroutine
// of its own, because HTTP/2 reports no failure while a read of the body waits.
type replay struct {
	source    io.ReadCloser
	trailer   http.Header // the source fills it as it ends
	announced http.Header

	mu      sync.Mutex
	kept    budget.Buffer
	piece   []byte // the last that was read, which ends at size
	size    int64
	err     error
	filling chan struct{} // closed when the read in progress ends
	lossy   bool          // kept lacks some of what was read
	settled bool
	current *cursor
}

// cursor is one try's reading of a replay.
type cursor struct {
	*replay
	offset  int64
	trailer http.Header
	closed  chan struct{}
	ended   bool
}

func newReplay(request *http.Request, memory *budget.Budget) *replay {
	return &replay{kept: memory.Buffer(0), source: request.Body, trailer: request.Trailer, announced: request.Trailer.Clone()}
}

// open returns the body from its start, and its trailer, unless that is lost.
func (r *replay) open() (body io.ReadCloser, trailer http.Header, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lossy {
		return nil, nil, false
	}
	r.current = &cursor{replay: r, trailer: r.announced.Clone(), closed: make(chan struct{})}
	return r.current, r.current.trailer, true
}

// settle says that there will be no other try.
func (r *replay) settle() {
	r.mu.Lock()
	r.settled = true
	ended := r.current.ended
	r.shed()
	r.mu.Unlock()
	if ended {
		r.source.Close()
	}
}

// shed frees what was kept once no try can want it. It needs r.mu.
func (r *replay) shed() {
	if (r.settled || r.lossy) && (r.current.ended || r.current.offset >= r.kept.Len()) {
		r.kept.Free()
		r.kept, r.lossy = budget.Buffer{}, true
	}
}

func (r *replay) fill(room []byte) {
	n, err := r.source.Read(room)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.piece, r.size, r.err = room[:n], r.size+int64(n), err
	close(r.filling)
	r.filling = nil
}

func (c *cursor) Read(p []byte) (int, error) {
	for {
		n, filling, err := c.readKept(p)
		if filling == nil {
			return n, err
		}
		select {
		case <-filling:
		case <-c.closed:
		}
	}
}

// readKept returns what there is to read, or else what to wait for.
func (c *cursor) readKept(p []byte) (n int, filling <-chan struct{}, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ended || c != c.current:
		return 0, nil, errBodyClosed
	case c.offset < c.kept.Len():
		n, err = c.kept.CopyAt(p, c.offset)
		c.offset += int64(n)
		return n, nil, err
	case c.offset < c.size:
		n = copy(p, c.piece[int64(len(c.piece))-(c.size-c.offset):])
		c.offset += int64(n)
		return n, nil, nil
	case c.err != nil:
		if errors.Is(c.err, io.EOF) {
			maps.Copy(c.trailer, c.replay.trailer)
		}
		return 0, nil, c.err
	case c.filling != nil:
		return 0, c.filling, nil
	}
	c.lossy = c.lossy || c.settled || c.size > maxReplay || !c.kept.Append(c.piece, budget.Wanted)
	c.shed()
	if c.piece == nil {
		c.piece = make([]byte, pieceSize)
	}
	c.piece, c.filling = c.piece[:0], make(chan struct{})
	go c.fill(c.piece[:pieceSize])
	return 0, c.filling, nil
}

func (c *cursor) Close() error {
	c.mu.Lock()
	last := !c.ended && c.settled && c == c.current
	if !c.ended {
		c.ended = true
		close(c.closed)
	}
	c.shed()
	c.mu.Unlock()
	if last {
		return c.source.Close()
	}
	return nil
}

package upstream

import (
	"bufio"
	"slices"
	"sync"
)

// restingBytes is what a resting Caller's connections are taken to cost, with their TLS state.
const restingBytes = 32 << 10

// Rest tells of a Caller that has no call under way, and may have none for long. It keeps its
// connections if the budget has room; otherwise its next call dials again. wake must be called once.
func (p *Pool) Rest(c *Caller) (wake func()) {
	if p.Budget.Idle.Take(restingBytes) {
		return func() { p.Budget.Idle.Return(restingBytes) }
	}
	c.holder.thin()
	return func() {}
}

// thin closes the idle connections that carry no sign-in.
func (h *holder) thin() {
	var idle []*held
	h.mu.Lock()
	h.listed = slices.DeleteFunc(h.listed, func(conn *held) bool {
		if conn.calls == 0 && !conn.signedIn {
			conn.retired, idle = true, append(idle, conn)
			return true
		}
		return false
	})
	h.mu.Unlock()
	for _, conn := range idle {
		go conn.end() // TLS may wait to say goodbye
	}
}

// wireBuffers are lent to an HTTP/1 connection for each call.
type wireBuffers struct {
	reader *bufio.Reader
	writer *bufio.Writer
}

var spareBuffers = sync.Pool{New: func() any { return &wireBuffers{bufio.NewReader(nil), bufio.NewWriter(nil)} }}

func (w *http1Wire) borrowBuffers() {
	if w.wireBuffers == nil {
		w.wireBuffers = spareBuffers.Get().(*wireBuffers)
		w.reader.Reset(&w.in)
		w.writer.Reset(outlet{w.link})
	}
}

// returnBuffers keeps them if the API has said more than was asked, so that takes finds it.
func (w *http1Wire) returnBuffers() {
	if w.reader.Buffered() == 0 {
		w.reader.Reset(nil)
		w.writer.Reset(nil)
		spareBuffers.Put(w.wireBuffers)
		w.wireBuffers = nil
	}
}

package pipeline

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/record"
)

var errCallOver = errors.New("the call is over")

// tee passes a body on and keeps its start. It can also read ahead of its one
// reader, which then gets the same bytes from what was kept.
type tee struct {
	source io.Reader
	keep   int64

	reading sync.Mutex // held during a read of the source

	mu       sync.Mutex
	kept     []byte // only ever appended to
	size     int64  // taken from the source
	offset   int64  // given to the reader
	err      error  // the source's, io.EOF included
	closed   bool
	lastRead time.Time
}

// whole returns a tee whose source has already been read.
func whole(body []byte) *tee {
	return &tee{kept: body, size: int64(len(body)), err: io.EOF}
}

func (t *tee) Read(p []byte) (int, error) {
	if n, ok, err := t.readKept(p); ok {
		return n, err
	}
	t.reading.Lock()
	defer t.reading.Unlock()
	if n, ok, err := t.readKept(p); ok { // a read ahead may have ended meanwhile
		return n, err
	}
	n, err := t.source.Read(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	room := max(t.keep-t.size, 0)
	t.kept = append(t.kept, p[:min(int64(n), room)]...)
	t.size += int64(n)
	t.offset, t.err, t.lastRead = t.size, err, time.Now()
	return n, err
}

func (t *tee) readKept(p []byte) (n int, ok bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.offset < int64(len(t.kept)):
		n = copy(p, t.kept[t.offset:])
		t.offset += int64(n)
		return n, true, nil
	case t.err != nil:
		return 0, true, t.err
	case t.closed:
		return 0, true, errCallOver
	}
	return 0, false, nil
}

// readAhead reads on to the end of the source, or to just past limit bytes. It
// gives up when the source is silent for patience, or after total.
func (t *tee) readAhead(limit int64, patience, total time.Duration) {
	if !t.wants(limit) {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		buffer := make([]byte, 4<<10)
		for t.readAheadOnce(buffer, limit) {
		}
	}()
	deadline := time.Now().Add(total)
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for {
		select {
		case <-done:
			return
		case <-timer.C:
			wait := min(patience-t.silence(), time.Until(deadline))
			if wait <= 0 {
				return
			}
			timer.Reset(wait)
		}
	}
}

func (t *tee) wants(limit int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err == nil && !t.closed && t.size <= limit && t.size == int64(len(t.kept))
}

func (t *tee) readAheadOnce(buffer []byte, limit int64) bool {
	t.reading.Lock()
	defer t.reading.Unlock()
	if !t.wants(limit) {
		return false
	}
	n, err := t.source.Read(buffer)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, buffer[:n]...)
	t.size += int64(n)
	t.err, t.lastRead = err, time.Now()
	return true
}

// silence is the time since the source last yielded; very long if it never has.
func (t *tee) silence() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(t.lastRead)
}

// stop lets no new read reach the source.
func (t *tee) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
}

// state tells whether the source has ended cleanly, or else how it broke, if it has.
func (t *tee) state() (ended bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if errors.Is(t.err, io.EOF) {
		return true, nil
	}
	return false, t.err
}

// capture is what has been kept so far, up to limit bytes.
func (t *tee) capture(limit int64) record.Capture {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := min(int64(len(t.kept)), limit)
	return record.Capture{Data: t.kept[:n:n], Size: t.size, Complete: n == t.size && errors.Is(t.err, io.EOF)}
}

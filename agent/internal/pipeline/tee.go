package pipeline

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
	"github.com/outrigger-io/outrigger/agent/internal/record"
)

var errCallOver = errors.New("the call is over")

// tee passes a body on and keeps its start. It can also read ahead of its one
// reader, which then gets the same bytes from what was kept.
type tee struct {
	source io.Reader
	keep   int64
	need   budget.Need // of the bytes that pass through

	reading sync.Mutex // held during a read of the source

	mu       sync.Mutex
	start    budget.Buffer
	size     int64 // taken from the source
	offset   int64 // given to the reader
	err      error // the source's, io.EOF included
	closed   bool
	frugal   bool
	lastRead time.Time
	began    time.Time // when the first byte passed through
}

// whole returns a tee whose source has already been read.
func whole(body []byte) *tee {
	return &tee{start: budget.Holding(body), size: int64(len(body)), err: io.EOF}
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
	if room := min(int64(n), t.keep-t.size); room > 0 && t.gapless() {
		t.start.Append(p[:room], t.need) // if it is refused, what is kept ends here
	}
	if t.lastRead = time.Now(); t.size == 0 && n > 0 {
		t.began = t.lastRead
	}
	t.size += int64(n)
	t.offset, t.err = t.size, err
	return n, err
}

func (t *tee) readKept(p []byte) (n int, ok bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.offset < t.start.Len():
		n, err = t.start.CopyAt(p, t.offset)
		t.offset += int64(n)
		return n, true, err
	case t.err != nil && t.offset == t.size:
		return 0, true, t.err
	case t.closed || t.offset < t.size:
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
		buffer := make([]byte, 16<<10)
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
	return t.err == nil && !t.closed && t.size <= limit && t.gapless()
}

// gapless reports whether all that was taken from the source is kept. It needs t.mu.
func (t *tee) gapless() bool { return t.size == t.start.Len() }

// economize makes reading ahead stop where the budget has no more room, and not overdraw it.
func (t *tee) economize() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.frugal = true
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
	hadRoom := t.start.Append(buffer[:n], budget.Wanted)
	if !hadRoom {
		t.start.Append(buffer[:n], budget.Required) // the reader has yet to get them
	}
	t.size += int64(n)
	t.err, t.lastRead = err, time.Now()
	return hadRoom || !t.frugal
}

// silence is the time since the source last yielded; very long if it never has.
func (t *tee) silence() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(t.lastRead)
}

// beganAfter is negative if no byte has passed through.
func (t *tee) beganAfter(start time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.began.Sub(start)
}

// stop lets no new read reach the source, and gives back the room of what was kept.
func (t *tee) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	t.start.Free()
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
	data := t.start.Bytes(limit)
	return record.Capture{Data: data, Size: t.size, Complete: int64(len(data)) == t.size && errors.Is(t.err, io.EOF)}
}

// kept tells how much of the source has been read, and whether that is all of it and all kept.
func (t *tee) kept() (size int64, whole bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.size, t.gapless() && errors.Is(t.err, io.EOF)
}

// spilled is the memory that a capture of everything kept would take.
func (t *tee) spilled() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.start.Len() == t.start.InMemory() {
		return 0
	}
	return t.start.Len()
}

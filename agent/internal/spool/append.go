package spool

import (
	"slices"
	"sync"
	"time"
)

// lane is guarded by Spool.mu, except where noted.
type lane struct {
	name     Lane
	wake     chan struct{} // a group has begun
	hurry    chan struct{} // it is large enough to write
	pending  *group        // gathering records
	writing  *group        // in the writer's hands
	segments []*segment    // oldest first; only the last can be open

	records, bytes int64 // everything in the lane, pending included
	memoryBytes    int64
	diskError      error

	file sync.Mutex // held to write to, or seal, the open segment; taken before Spool.mu
}

func newLane(name Lane) *lane {
	return &lane{name: name, wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1)}
}

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// group is the records of one write. Promises are kept apart because a failed
// write takes them back, while the other records go on from memory.
type group struct {
	plain, promises frames
	started         time.Time // of the write

	done    chan struct{}   // closed after the write; the fields below are then set
	err     error           // the promises were not kept
	shipped <-chan struct{} // closed when the collector has them
}

func (g *group) size() int64 {
	if g == nil {
		return 0
	}
	return int64(len(g.plain.data) + len(g.promises.data))
}

// Add copies a record into a lane. It does not wait for its write; see Sync and pace.
func (s *Spool) Add(name Lane, record []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lanes[name]
	s.pace(l, record)
	switch size := framedSize(record); {
	case s.closed || name == Ordinary && l.pending.size() > s.maxPending:
		s.dropped[LossDisk]++
	case !s.withinCap(size, anyRecordUpTo):
		s.dropped[LossFull]++
	case name == Urgent && !s.fits(size, anyRecordUpTo):
		s.dropped[LossDisk]++
	default:
		l.enqueue(&l.gather().plain, record)
	}
}

// Promise returns once the record is durable in the urgent lane; shipped is
// closed when the collector has it. After an error the record never ships.
func (s *Spool) Promise(record []byte) (shipped <-chan struct{}, err error) {
	g, err := s.enqueuePromise(record)
	if err != nil {
		return nil, err
	}
	<-g.done // no way out: the answer must match what is on disk
	return g.shipped, g.err
}

func (s *Spool) enqueuePromise(record []byte) (*group, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lanes[Urgent]
	switch {
	case s.closed:
		return nil, ErrClosed
	case !s.withinCap(framedSize(record), promisesUpTo):
		return nil, ErrFull
	case l.stalled():
		return nil, ErrStalled
	}
	g := l.gather()
	l.enqueue(&g.promises, record)
	return g, nil
}

// Shipped returns a channel that is closed once the collector has the urgent records written so far.
func (s *Spool) Shipped() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, seg := range slices.Backward(s.lanes[Urgent].segments) {
		if seg.bytes > 0 { // an empty one may be dropped unshipped
			return seg.shipped
		}
	}
	none := make(chan struct{})
	close(none)
	return none
}

// Sync waits until the urgent records added so far have been written.
func (s *Spool) Sync() {
	s.mu.Lock()
	l := s.lanes[Urgent]
	g := l.pending
	if g == nil {
		g = l.writing
	}
	s.mu.Unlock()
	if g != nil {
		<-g.done
	}
}

func (l *lane) gather() *group {
	if l.pending == nil {
		l.pending = &group{done: make(chan struct{})}
		nudge(l.wake)
	}
	return l.pending
}

func (l *lane) enqueue(to *frames, record []byte) {
	if to.data == nil {
		to.data = (*groupBuffers.Get().(*[]byte))[:0]
	}
	if to.add(record); len(to.data) >= flushBytes {
		nudge(l.hurry)
	}
	l.records++
	l.bytes += framedSize(record)
}

var groupBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (g *group) recycle() {
	for _, buffer := range [][]byte{g.plain.data, g.promises.data} {
		if buffer != nil && cap(buffer) <= maxSegmentBytes {
			groupBuffers.Put(&buffer)
		}
	}
}

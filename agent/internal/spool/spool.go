// Package spool keeps records on disk until the collector has acknowledged them.
//
// It has two lanes. The urgent lane is fsynced in groups, shipped first and
// never evicted. The ordinary lane is written every few milliseconds without
// fsync, and loses its oldest records when the spool is full. What is dropped
// is counted.
//
// A lane is a queue of segment files. A segment is the unit of shipping: it is
// taken whole, and deleted when acknowledged, so there is no cursor to keep.
// Delivery is at least once. When the disk refuses a write, promises fail and
// other records wait in a bounded amount of memory.
package spool

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// Lane says how well a record is looked after.
type Lane int

const (
	Urgent Lane = iota
	Ordinary
)

func (l Lane) String() string { return [...]string{"urgent", "ordinary"}[l] }

// Loss says why records were dropped.
type Loss string

const (
	LossFull     Loss = "spool_full"
	LossDisk     Loss = "disk"     // the disk failed, or could not keep up
	LossDamaged  Loss = "damaged"  // counts damaged stretches of files, each at least one record
	LossRejected Loss = "rejected" // the collector will never take it
)

const (
	// MinSize is the smallest useful cap.
	MinSize = 1 << 20

	maxSegmentBytes = 2_000_000
	maxPendingBytes = 16 << 20 // of ordinary records, waiting for the writer, until LimitMemory
	longRecord      = 32 << 10
	maxMemoryBytes  = 4 << 20 // per lane, of segments that the disk refused
	// Limit: the time before an unpromised record is written, which a crash loses.
	flushInterval = 20 * time.Millisecond
	flushBytes    = 512 << 10
	linger        = 250 * time.Millisecond // how long an ordinary segment gathers records
	// Limit: a write to the spool, after which failed calls are not promised.
	stallLimit = 2 * time.Second // a write this slow stops new promises
)

var (
	ErrFull    = errors.New("the spool is full")
	ErrStalled = errors.New("the spool's disk is not keeping up")
	ErrClosed  = errors.New("the spool is closed")
)

// Spool is safe for concurrent use. One process at a time may use its directory.
type Spool struct {
	dir          string
	size         int64
	segmentBytes int64
	log          *slog.Logger
	stop         chan struct{}
	writers      sync.WaitGroup

	mu         sync.Mutex // never held across disk I/O
	lanes      [2]*lane
	sequence   uint64
	reserved   int64 // for the results of retries under way
	maxPending int64
	dropped    map[Loss]uint64
	changed    chan struct{} // closed and replaced when segments come, grow or go
	flushing   bool          // Drain was called: nothing lingers
	closed     bool
}

// Open picks up what an earlier run left in dir. Damaged files do not fail it,
// nor does a disk that is full or read-only.
func Open(dir string, size int64, log *slog.Logger) (*Spool, error) {
	s := &Spool{
		dir: dir, size: size, segmentBytes: min(maxSegmentBytes, size/8), log: log, maxPending: maxPendingBytes,
		stop: make(chan struct{}), changed: make(chan struct{}), dropped: map[Loss]uint64{},
		lanes: [2]*lane{newLane(Urgent), newLane(Ordinary)},
	}
	if err := s.recover(); err != nil {
		return nil, fmt.Errorf("open the spool: %w", err)
	}
	for _, l := range s.lanes {
		s.writers.Go(func() { s.runWriter(l) })
	}
	return s, nil
}

// Close writes out what is pending. Later records are dropped.
func (s *Spool) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	close(s.stop)
	s.writers.Wait()
}

// Stats is the spool's depth and losses.
type Stats struct {
	Records, Bytes [2]int64 // by Lane
	Dropped        map[Loss]uint64
	DiskError      error // of the last write, if it failed
}

// Stats returns a snapshot.
func (s *Spool) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := Stats{Dropped: map[Loss]uint64{}}
	for _, loss := range []Loss{LossFull, LossDisk, LossDamaged, LossRejected} {
		stats.Dropped[loss] = s.dropped[loss]
	}
	for i, l := range s.lanes {
		stats.Records[i], stats.Bytes[i] = l.records, l.bytes
		if l.diskError != nil {
			stats.DiskError = l.diskError
		}
	}
	return stats
}

// notify needs s.mu.
func (s *Spool) notify() {
	close(s.changed)
	s.changed = make(chan struct{})
}

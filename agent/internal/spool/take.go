package spool

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Limit: records refused by the collector that spool/quarantine keeps.
const maxQuarantined = 32

// buffers lets an idle agent give its batch memory back.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Batch is the records of one segment. Its taker calls either Done or Release.
type Batch struct {
	spool    *Spool
	lane     *lane
	segment  *segment
	buffer   *[]byte
	disowned bool
	ends     []int
	damaged  uint64
	unread   error // why some of the file could not be read, though it may be sound
}

// Len is the number of records, at least 1.
func (b *Batch) Len() int { return len(b.ends) }

// Records returns records from..to-1, concatenated. They are valid until Done or Release.
func (b *Batch) Records(from, to int) []byte {
	start := 0
	if from > 0 {
		start = b.ends[from-1]
	}
	return (*b.buffer)[start:b.ends[to-1]]
}

// Disown keeps the records valid after Done or Release, by leaving their memory to the garbage collector.
func (b *Batch) Disown() { b.disowned = true }

func (b *Batch) recycle() {
	if !b.disowned {
		buffers.Put(b.buffer)
	}
}

// Done deletes the batch.
func (b *Batch) Done() {
	s := b.spool
	if b.unread == nil {
		s.delete(b.segment)
	} else {
		s.log.Error("a spool file cannot be read; it is kept, and tried again at the next start", "error", b.unread)
	}
	s.mu.Lock()
	s.forget(b.lane, b.segment)
	s.dropped[LossDamaged] += b.damaged
	s.mu.Unlock()
	close(b.segment.shipped)
	b.recycle()
	if b.damaged > 0 && b.unread == nil {
		s.log.Warn("a spool file was damaged; its whole records were sent", "file", b.segment.path, "records", b.Len(), "damaged_parts", b.damaged)
	}
}

// Release leaves the batch at the head of its lane.
func (b *Batch) Release() {
	b.spool.mu.Lock()
	b.segment.taken, b.segment.overdue = false, true
	b.spool.notify()
	b.spool.mu.Unlock()
	b.recycle()
}

// Quarantine counts record i as lost, and sets it aside for a person while there is room.
func (b *Batch) Quarantine(i int) (path string, err error) {
	b.spool.mu.Lock()
	b.spool.dropped[LossRejected]++
	b.spool.mu.Unlock()

	dir, record := filepath.Join(b.spool.dir, "quarantine"), b.Records(i, i+1)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if held, _ := os.ReadDir(dir); len(held) >= maxQuarantined {
		return "", fmt.Errorf("%s already holds %d records", dir, len(held))
	}
	sum := sha256.Sum256(record)
	path = filepath.Join(dir, fmt.Sprintf("v1-%x.otlp", sum[:8]))
	return path, os.WriteFile(path, record, 0o600)
}

// Take waits for the oldest batch of a lane that nobody holds. The ordinary lane
// gives none while the urgent lane has a backlog.
func (s *Spool) Take(ctx context.Context, name Lane) (*Batch, error) {
	l := s.lanes[name]
	for {
		seg, err := s.claim(ctx, l)
		if err != nil {
			return nil, err
		}
		l.file.Lock()
		s.seal(seg)
		l.file.Unlock()

		b := &Batch{spool: s, lane: l, segment: seg, buffer: buffers.Get().(*[]byte)}
		*b.buffer, err = seg.read(*b.buffer)
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) {
			b.Release() // the file is sound; the process is short of something
			return nil, fmt.Errorf("read the spool: %w", err)
		}
		b.ends, b.damaged = unframe(*b.buffer, seg.salt)
		if err != nil {
			b.damaged = max(b.damaged, 1)
		}
		if _, refused := errors.AsType[syscall.Errno](err); refused && !errors.Is(err, os.ErrNotExist) {
			b.unread = err
		}
		if b.Len() > 0 {
			return b, nil
		}
		b.Done()
	}
}

func (s *Spool) claim(ctx context.Context, l *lane) (*segment, error) {
	for ctx.Err() == nil {
		var ripe <-chan time.Time
		s.mu.Lock()
		i := slices.IndexFunc(l.segments, func(seg *segment) bool { return !seg.taken })
		if i >= 0 && (l.name == Urgent || !s.urgentBacklog()) {
			seg := l.segments[i]
			wait := linger - time.Since(seg.created)
			if l.name == Urgent || seg.file == nil || wait <= 0 || s.flushing {
				seg.taken = true
				s.mu.Unlock()
				return seg, nil
			}
			ripe = time.After(wait)
		}
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ripe:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// urgentBacklog is false for a lane that keeps up: one segment on its way, and one filling.
func (s *Spool) urgentBacklog() bool {
	segments := s.lanes[Urgent].segments
	return len(segments) > 2 || len(segments) > 0 && segments[0].overdue
}

// Drain waits until every record has been shipped, and ends the lingering that makes batches large.
func (s *Spool) Drain(ctx context.Context) error {
	s.mu.Lock()
	s.flushing = true
	s.notify()
	for s.lanes[Urgent].records+s.lanes[Ordinary].records > 0 {
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
		s.mu.Lock()
	}
	s.mu.Unlock()
	return nil
}

package ingest

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

const (
	// Each insert makes a part that ClickHouse must merge, so batches from many
	// agents are joined until the group is this large or this old.
	groupBytes = 8 << 20
	groupWait  = 50 * time.Millisecond
	// insertsAtOnce lets one group be encoded while another is written.
	insertsAtOnce = 2
	insertLimit   = 30 * time.Second
)

// job is one agent's batch, waiting to be on disk.
type job struct {
	rows []model.Row
	size int
	done chan error
}

func (s *Service) commit(ctx context.Context, rows []model.Row, size int) error {
	if len(rows) == 0 {
		return nil
	}
	j := &job{rows: rows, size: size, done: make(chan error, 1)}
	select {
	case s.queue <- j:
		return <-j.done
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Run writes groups of batches until the context ends.
func (s *Service) Run(ctx context.Context) error {
	var inserts sync.WaitGroup
	defer inserts.Wait()
	turns := make(chan struct{}, insertsAtOnce)
	warnings := rate.Sometimes{Interval: 10 * time.Second}
	for last := (time.Time{}); ; last = time.Now() {
		turns <- struct{}{}
		group := s.gather(ctx, last.Add(groupWait))
		if len(group) == 0 {
			return nil
		}
		inserts.Go(func() {
			defer func() { <-turns }()
			err := s.write(context.WithoutCancel(ctx), group)
			if err != nil {
				warnings.Do(func() { s.Log.Warn("cannot store records; the agents keep them", "error", err) })
			}
			for _, j := range group {
				j.done <- err
			}
		})
	}
}

// gather waits for one job, and takes those that are waiting or that come before the given time.
func (s *Service) gather(ctx context.Context, until time.Time) []*job {
	var group []*job
	select {
	case j := <-s.queue:
		group = append(group, j)
	case <-ctx.Done():
		return nil
	}
	closing := time.After(max(time.Until(until), time.Millisecond))
	for size := group[0].size; size < groupBytes; {
		select {
		case j := <-s.queue:
			group, size = append(group, j), size+j.size
		case <-closing:
			return group
		}
	}
	return group
}

func (s *Service) write(ctx context.Context, group []*job) error {
	ctx, cancel := context.WithTimeout(ctx, insertLimit)
	defer cancel()
	batches := make([][]model.Row, len(group))
	for i, j := range group {
		batches[i] = j.rows
	}
	rows := slices.Concat(batches...)
	strays, err := s.Receive(ctx, rows)
	if err != nil {
		return err
	}
	s.stored.Add(ctx, int64(len(rows)-strays))
	if strays > 0 {
		s.rejected.Add(ctx, int64(strays))
		s.Log.Warn("dropped results of errands that their senders were not given", "count", strays)
	}
	return nil
}

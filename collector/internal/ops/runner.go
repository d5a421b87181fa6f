package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/lease"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

// One collector at a time is the runner. The lease only spares repeated work:
// every step is safe to take twice, and all progress is in ClickHouse.
const runnerKey = "outrigger:v1:ops:runner"

const (
	busyPause    = 100 * time.Millisecond
	idlePause    = time.Second
	longestPause = 10 * time.Second
	passLimit    = 2 * time.Minute
	// interruptedAfter is how long an act may stay "started" before its collector is taken to have died.
	interruptedAfter = 3 * timeout
	retriesAPass     = 5000
)

// Run audits policy changes and, while this collector is the runner, advances
// bulk retries and writes down the results of retries. It returns when ctx ends.
func (s *Service) Run(ctx context.Context) error {
	var loops sync.WaitGroup
	loops.Go(func() { s.auditPolicy(ctx) })
	lease.While(ctx, s.o.Redis, runnerKey, s.run)
	loops.Wait()
	return nil
}

func (s *Service) wakeRunner() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Service) run(ctx context.Context) {
	failing := false
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-time.After(pause):
		}
		began := time.Now()
		moved, err := s.pass(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.o.Log.Warn("bulk retries and audit results are held up", "error", err)
		}
		failing = err != nil
		if moved {
			pause = busyPause
		} else {
			// Watching a large bulk retry that is held must not keep ClickHouse busy.
			pause = min(2*pause+busyPause, max(idlePause, 20*time.Since(began)), longestPause)
		}
	}
}

// pass reports whether any bulk retry moved on.
func (s *Service) pass(ctx context.Context) (moved bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, passLimit)
	defer cancel()
	active, err := s.o.Store.ActiveBulks(ctx)
	if err != nil {
		return false, err
	}
	for _, b := range active {
		advanced, failure := s.advance(ctx, b)
		moved, err = moved || advanced, errors.Join(err, failure)
	}
	return moved, errors.Join(err, s.settleRetries(ctx), s.settleLostBulks(ctx))
}

// settleRetries gives each single retry its result once its call has ended.
func (s *Service) settleRetries(ctx context.Context) error {
	open, err := s.o.Store.OpenAudit(ctx, wire.ActionRetry, retriesAPass)
	open = slices.DeleteFunc(open, stillActing)
	if err != nil || len(open) == 0 {
		return err
	}
	ids := make([]uuid.UUID, len(open))
	for i, e := range open {
		ids[i], _ = uuid.Parse(e.Target) // written by actOnCall
	}
	standings, err := s.standings(ctx, ids)
	if err != nil {
		return err
	}
	facts, err := s.o.Store.Facts(ctx, ids)
	if err != nil {
		return err
	}
	var settled []wire.AuditEntry
	for i, e := range open {
		c := standings[ids[i]]
		asked := slices.ContainsFunc(facts[c.key()], func(f store.Fact) bool { return f.Ref == e.ID })
		switch delivered, tried := c.answers[e.ID]; {
		case !asked && e.Result == wire.ResultStarted:
			e.Result, e.Detail = wire.ResultError, "It was interrupted before it took effect."
		case c.State == call.Retrying:
			continue
		case tried && !delivered && c.deliveredOnRequest():
			e.Result, e.Detail = wire.ResultFailed, "A later request delivered the call."
		case c.State == call.Success:
			e.Result, e.Detail = wire.ResultDelivered, fmt.Sprintf("status %d", c.Status)
		default:
			e.Result, e.Detail = wire.ResultFailed, fmt.Sprintf("%s (%s), status %d", c.State, c.Reason, c.Status)
		}
		e.API = c.API
		settled = append(settled, e)
	}
	return s.o.Store.PutAudit(ctx, settled...)
}

// settleLostBulks closes the entries of bulk retries that were audited and never stored.
func (s *Service) settleLostBulks(ctx context.Context) error {
	open, err := s.o.Store.OpenAudit(ctx, wire.ActionBulkRetry, retriesAPass)
	for _, e := range open {
		if e.Result != wire.ResultStarted || stillActing(e) {
			continue
		}
		_, stored, err := s.o.Store.Bulk(ctx, e.ID)
		if err != nil {
			return err
		}
		if e.Result = wire.ResultPending; !stored {
			e.Result, e.Detail = wire.ResultError, "It was interrupted before it took effect."
		}
		if err := s.o.Store.PutAudit(ctx, e); err != nil {
			return err
		}
	}
	return err
}

func stillActing(e wire.AuditEntry) bool {
	return e.Result == wire.ResultStarted && time.Since(e.Time) < interruptedAfter
}

// standing is a call, and whether each request that has had its attempt delivered it.
// It is zero for a call that retention has removed.
type standing struct {
	wire.Call
	answers map[uuid.UUID]bool
}

func (c standing) key() store.Key { return store.Key{ID: c.ID, Workload: c.Workload} }

func (c standing) deliveredOnRequest() bool {
	for _, delivered := range c.answers {
		if delivered {
			return true
		}
	}
	return false
}

// standings reads states before attempts, which are stored in the other order,
// so that a call which has ended never lacks the attempt that ended it.
func (s *Service) standings(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]standing, error) {
	calls, err := s.o.Store.Calls(ctx, ids, false)
	if err != nil {
		return nil, err
	}
	all := make(map[uuid.UUID]standing, len(calls))
	for _, c := range calls {
		if _, taken := all[c.ID]; !taken { // by the workload whose id it first was
			all[c.ID] = standing{Call: c, answers: map[uuid.UUID]bool{}}
		}
	}
	answers, err := s.o.Store.Answers(ctx, ids)
	for _, a := range answers {
		if c, found := all[a.CallID]; found {
			c.answers[a.RequestID] = a.Delivered
		}
	}
	return all, err
}

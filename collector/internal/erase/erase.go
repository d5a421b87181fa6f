// Package erase removes a person's e-mail address or id from the stores.
//
// An erasure searches every call, and then gives those that hold the value a tombstone, ends what they
// are owed, and empties them. It is done once the replaced files have left the disk and a last look finds
// nothing. Its place is stored after each step, and each step may be repeated, so any collector can take
// it up. Meanwhile the value is kept only sealed.
package erase

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/audit"
	"github.com/outrigger-io/outrigger/collector/internal/erase/needle"
	"github.com/outrigger-io/outrigger/collector/internal/lease"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/store/erasure"
)

const (
	leaseKey = "outrigger:v1:erase:leader"
	// turn is how long one erasure searches before the others have theirs.
	turn = 10 * time.Second
)

// Options are the service's collaborators.
type Options struct {
	*retry.Engine
	Log   *slog.Logger
	Store *erasure.Store
	Audit *audit.Log
	Redis redis.UniversalClient
}

// Service starts erasures, and carries them out.
type Service struct {
	Options
	wake   chan struct{}
	tidied bool
}

// New returns a service that does nothing until it is run.
func New(options Options) *Service { return &Service{Options: options, wake: make(chan struct{}, 1)} }

// Start stores an erasure of a value that needle.New accepts.
func (s *Service) Start(ctx context.Context, e model.Erasure, value string) (err error) {
	if e.Sealed, err = s.Keyring.Current().SealJob(e.ID, []byte(value)); err != nil {
		return err
	}
	if e.Total, err = s.Store.CountCalls(ctx); err != nil {
		return err
	}
	err = s.save(ctx, &e)
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return err
}

// Run works whenever this collector holds the lease, until the context ends.
func (s *Service) Run(ctx context.Context) error {
	lease.WhileOrAlone(ctx, s.Redis, leaseKey, func(ctx context.Context) {
		s.tidied = false
		_ = loop.EveryOrWoken(ctx, s.Log, "carry out erasures", time.Second, s.wake, s.pass)
	})
	return nil
}

func (s *Service) pass(ctx context.Context) error {
	active, err := s.Store.Active(ctx)
	errs := []error{err}
	for i := range active {
		if err := s.advance(ctx, &active[i]); err != nil {
			errs = append(errs, fmt.Errorf("erasure %s: %w", active[i].ID, err), s.noteTrouble(ctx, active[i], err))
		}
	}
	if !s.tidied && err == nil {
		err = s.Store.Tidy(ctx)
		s.tidied, errs = err == nil, append(errs, err)
	}
	return errors.Join(errs...)
}

var errKeyGone = errors.New("the key that sealed its value has left the key ring")

func (s *Service) advance(ctx context.Context, e *model.Erasure) error {
	value, err := s.Keyring.Current().OpenJob(e.ID, e.Sealed)
	if err != nil {
		return errKeyGone
	}
	sought, err := needle.New(string(value))
	if err != nil {
		return err
	}
	switch e.Phase {
	case model.ErasureSearching:
		return s.search(ctx, e, sought)
	case model.ErasureRemoving:
		return s.remove(ctx, e, sought)
	default:
		return s.purge(ctx, e, sought)
	}
}

func (s *Service) save(ctx context.Context, e *model.Erasure) error {
	if e.Phase != model.ErasureRefused {
		e.Trouble = ""
	}
	e.Seq, e.UpdatedAt = e.Seq+1, s.Now()
	return s.Store.Put(ctx, *e)
}

// noteTrouble shows that an erasure is held up. It does not quote the error, which may quote stored text.
func (s *Service) noteTrouble(ctx context.Context, failed model.Erasure, cause error) error {
	trouble := "ClickHouse or Redis is not answering. It goes on when they do."
	if refusal, ok := errors.AsType[*clickhouse.Exception](cause); ok {
		trouble = fmt.Sprintf("ClickHouse refused a step with error %d, and is being asked again. The collector's log says more.", refusal.Code)
	} else if errors.Is(cause, errKeyGone) {
		trouble = "The key that sealed its value has left the key ring. It goes on when the key is back."
	}
	e, found, err := s.Store.Get(ctx, failed.ID)
	if !found || e.Phase >= model.ErasureDone || e.Trouble == trouble {
		return err
	}
	e.Seq, e.Trouble = e.Seq+1, trouble
	return s.Store.Put(ctx, e)
}

// finish concludes the audit entry first, since nothing looks again at an erasure that has ended.
func (s *Service) finish(ctx context.Context, e *model.Erasure, phase model.ErasurePhase) error {
	result, detail := model.ResultOK, fmt.Sprintf("%d of %d calls, and %d other texts", e.Matched, e.Searched, e.Texts)
	if e.Joined > 0 {
		detail += fmt.Sprintf("; %d calls that hold it within a longer name were left", e.Joined)
	}
	if e.Unreadable > 0 {
		detail += fmt.Sprintf("; %d calls could not be searched in full", e.Unreadable)
	}
	if phase == model.ErasureRefused {
		result, detail = model.ResultRefused, e.Trouble
	}
	if err := s.Audit.Conclude(ctx, e.ID, result, detail); err != nil {
		return err
	}
	e.Phase, e.Sealed, s.tidied = phase, nil, false
	return s.save(ctx, e)
}

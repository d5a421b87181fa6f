package ops

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/breakers"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Pause holds an API's retries. Live calls go on.
func (s *Service) Pause(ctx context.Context, name, note string) (wire.API, error) {
	entry := model.AuditEntry{Action: model.ActionPause, Target: name, Note: note}
	return s.actOnAPI(ctx, model.Operator, entry, s.holdsOn, func(ctx context.Context, name, actor string) error {
		return s.o.Pauses.Pause(ctx, name, actor, note)
	})
}

// Resume ends a pause.
func (s *Service) Resume(ctx context.Context, name, note string) (wire.API, error) {
	entry := model.AuditEntry{Action: model.ActionResume, Target: name, Note: note}
	return s.actOnAPI(ctx, model.Operator, entry, s.holdsOn, func(ctx context.Context, name, actor string) error {
		return s.o.Pauses.Resume(ctx, name, actor, note)
	})
}

const (
	defaultOverride = time.Hour
	maxOverride     = 365 * day
)

// Override holds an API's breaker open or closed for a while, or hands it back to its rules.
func (s *Service) Override(ctx context.Context, name string, o wire.Override) (wire.API, error) {
	typed := o.For
	o.State, o.For = wire.CodeOf(o.State), strings.ToLower(strings.Join(strings.Fields(o.For), ""))
	if !slices.Contains([]string{"open", "closed", breakers.Auto}, o.State) {
		return wire.API{}, wire.Invalid("state", "%.40q is not open, closed or auto", o.State)
	}
	d, params := defaultOverride, url.Values{"state": {o.State}}
	if o.For != "" {
		var err error
		if d, err = policy.ParseDuration(o.For); err != nil || d < time.Millisecond || d > maxOverride {
			return wire.API{}, wire.Invalid("for", "%.40q is not a duration such as 1h, of at most 365d", typed)
		}
	}
	if o.State != breakers.Auto {
		params.Set("for", d.String())
	}
	entry := model.AuditEntry{Action: model.ActionOverride, Target: name, Note: o.Note, Params: params.Encode()}
	if o.Partition != nil {
		return s.actOnPartition(ctx, model.Admin, entry, *o.Partition, func(ctx context.Context, name, actor string) error {
			return explainOverride(s.o.Breakers.OverridePartition(ctx, name, *o.Partition, o.State, d, actor))
		})
	}
	return s.actOnAPI(ctx, model.Admin, entry, s.holdsOn, func(ctx context.Context, name, actor string) error {
		return explainOverride(s.o.Breakers.Override(ctx, name, o.State, d, actor))
	})
}

func explainOverride(err error) error {
	if errors.Is(err, breakers.ErrNoRedis) {
		return errNoRedis
	}
	return err
}

// heldBy tells one setting of a pause and override from another.
type heldBy struct {
	pause       uint64
	forced      breaker.State
	forcedUntil int64
}

func (s *Service) holdsOn(name string) heldBy {
	return holdsOf(s.o.Pauses.Status(name), s.o.Breakers.Status(name))
}

func holdsOf(pause model.Pause, status breakers.Status) heldBy {
	held := heldBy{pause: pause.Seq}
	if status.Forced {
		held.forced, held.forcedUntil = status.State, status.ForcedUntil.UnixMilli()
	}
	return held
}

func (s *Service) actOnAPI(ctx context.Context, needed model.Role, entry model.AuditEntry, holds func(name string) heldBy, do func(ctx context.Context, name, actor string) error) (api wire.API, _ error) {
	name := entry.Target
	listed := s.o.Policy.Current().API(name) != nil
	if listed {
		entry.API = name
	}
	err := s.actOwn(ctx, needed, entry, func(ctx context.Context, e *model.AuditEntry, scope *model.Scope) error {
		if !listed {
			return notFound("The policy lists no API named %.80q.", name)
		}
		if err := checkAPI(scope, name); err != nil {
			return err
		}
		before := holds(name)
		if err := do(ctx, name, e.Actor); err != nil {
			return err
		}
		unchanged := holds(name) == before
		// It has happened, so a failure to read the figures must not say otherwise.
		f, err := s.figures(ctx, period{e.Time.Add(-time.Hour), e.Time})
		s.logFault(err)
		api = s.describe(name, f)
		if api.Unchanged = unchanged; unchanged {
			e.Detail = "It was so already, and nothing changed."
		}
		return nil
	})
	return api, err
}

package holds

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// spreadWithin is long enough for every collector to have heard of a pause.
const spreadWithin = time.Second

// Succession is the passing of an API's calls to others.
type Succession struct {
	API      string
	Heirs    []string
	Since    time.Time // when the policy came to say so
	HeldOpen bool      // a person is holding the API's breaker open
}

// overrides reports whether a pause replaces an heir's own. Only a resume that could have been meant for these calls stands.
func (s Succession) overrides(pause, own model.Pause) bool {
	return pause.Paused && !own.Paused && (!own.Time.After(pause.Time) || own.Time.Before(s.Since))
}

// Bequeath passes what a person has held to the APIs that are about to take over the calls.
// A breaker that is held open passes as a pause, which spares an heir's live calls.
func (p *Pauses) Bequeath(ctx context.Context, s Succession) error {
	if len(s.Heirs) == 0 {
		return nil
	}
	if err := p.bequeathPartitions(ctx, s); err != nil {
		return err
	}
	latest, err := p.latest.Reload(ctx)
	if err != nil {
		return err
	}
	pause := latest[s.API]
	if s.HeldOpen && !pause.Paused {
		pause = model.Pause{Paused: true, Time: s.Since, Actor: "outrigger", Note: "It took over the backlog of " + s.API + ", whose breaker was held open."}
	}
	for _, heir := range s.Heirs {
		if !s.overrides(pause, latest[heir]) {
			continue
		}
		if err := p.Pause(ctx, heir, pause.Actor, pause.Note); err != nil {
			return err
		}
		loop.Sleep(ctx, spreadWithin)
	}
	return ctx.Err()
}

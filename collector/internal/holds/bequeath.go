package holds

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
)

// spreadWithin is long enough for every collector to have heard of a pause.
const spreadWithin = time.Second

// Bequeath passes an API's pause, if it has one, to the APIs that are about to take over its
// calls. An heir that a person has paused or resumed since is left as they put it.
func (p *Pauses) Bequeath(ctx context.Context, api string, heirs []string) error {
	if len(heirs) == 0 {
		return nil
	}
	if err := p.bequeathPartitions(ctx, api, heirs); err != nil {
		return err
	}
	latest, err := p.latest.Reload(ctx)
	if err != nil || !latest[api].Paused {
		return err
	}
	for _, heir := range heirs {
		if latest[heir].Paused || latest[heir].Time.After(latest[api].Time) {
			continue
		}
		if err := p.Pause(ctx, heir, latest[api].Actor, latest[api].Note); err != nil {
			return err
		}
		loop.Sleep(ctx, spreadWithin)
	}
	return ctx.Err()
}

package ops

import (
	"context"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// showWait says what an ordered call is behind.
func (s *Service) showWait(ctx context.Context, d *wire.CallDetail) error {
	if d.State != call.Retrying || d.Reason == call.ReasonSending {
		return nil
	}
	wait, err := s.o.Retry.WaitOf(ctx, model.Key{ID: d.ID, Workload: d.Workload})
	switch {
	case wait == nil:
	case wait.Rebuilding:
		d.Explanation = wire.Explanation{
			Why:  "Redis was emptied, and an agent may still hold an earlier call of its order key.",
			Next: "It is sent in its turn once the agents have reported, or a minute has passed.",
		}
	default:
		d.Behind = &wire.Behind{ID: wait.Behind, Arrived: !wait.Unarrived}
		if wait.Unarrived {
			d.Explanation = wire.Explanation{
				Why:  "An earlier call of its order key is still with its agent, which has not shipped it.",
				Next: "It is sent once that call has arrived and ended, or its agent has been silent for up to five minutes.",
			}
		}
	}
	return err
}

package breakers

import (
	"context"
	"slices"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// forgetIdle closes the partitions' breakers that nothing tests any more, so that Redis shows only those in use.
func forgetIdle(ctx context.Context, conn *breaker.Conn, p *policy.Policy, board *breaker.Board) error {
	var steps []breaker.Step
	for name, view := range board.Partitions.All() {
		if api, _, _ := name.Split(); idle(p.API(api), view, board.At) {
			steps = append(steps, breaker.Step{Name: name, Gen: view.Gen, Forget: true})
		}
	}
	for some := range slices.Chunk(steps, breaker.MaxSteps) {
		if _, _, err := conn.Sync(ctx, breaker.Report{Epoch: board.Epoch, Steps: some}); err != nil {
			return err
		}
	}
	return nil
}

// idle waits even for an API that has left the policy, since another collector's may be newer.
func idle(api *policy.API, view breaker.View, now breaker.Millis) bool {
	last := max(view.Since, view.Due, view.Lapse)
	if api != nil && view.State == breaker.Open {
		last += breaker.RulesOf(api.Breaker).Cooldown
	}
	return now > last+breaker.PartitionIdle
}

package dispatch

import (
	"context"
	"slices"

	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
)

// dropOutOfTurn takes the turn back from each call that has come to have another before it:
// one whose record was late, or that a person has brought back.
func (r *round) dropOutOfTurn(ctx context.Context) error {
	var due []*lifecycle.History
	for _, b := range r.batches {
		for _, c := range b.due {
			due = append(due, &c.History)
		}
	}
	waits, err := r.Waits(ctx, due)
	if err != nil {
		return err
	}
	for _, b := range r.batches {
		b.due = slices.DeleteFunc(b.due, func(c *candidate) bool {
			waiting := waits[&c.History] != nil
			if waiting {
				b.added = append(b.added, c.Turn(false, r.Now()))
			}
			return waiting
		})
	}
	return nil
}

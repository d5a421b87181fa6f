package retry

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// envelopeBytes bounds the sealed requests that are read at once to see whether they open.
const envelopeBytes = 16 << 20

// decision is a call's next step.
type decision struct {
	*lifecycle.History
	facts int
	next  lifecycle.Step
}

// spareKeyless keeps time from ending the calls that wait for a key which the ring lacks.
func (e *Engine) spareKeyless(ctx context.Context, decisions []decision, p *policy.Policy, now time.Time) error {
	var ending []*decision
	var bytes int64
	for i := range decisions {
		if d := &decisions[i]; d.next.EndsWithTime() {
			ending, bytes = append(ending, d), bytes+int64(d.Origin.Size)
		}
		if len(ending) > 0 && (bytes >= envelopeBytes || i == len(decisions)-1) {
			if err := e.tryKeys(ctx, ending, p, now); err != nil {
				return err
			}
			ending, bytes = ending[:0], 0
		}
	}
	return nil
}

func (e *Engine) tryKeys(ctx context.Context, ending []*decision, p *policy.Policy, now time.Time) error {
	ids := make([]uuid.UUID, len(ending))
	for i, d := range ending {
		ids[i] = d.Origin.ID
	}
	envelopes, err := e.Ledger.Envelopes(ctx, ids)
	if err != nil {
		return err
	}
	for _, d := range ending {
		switch sealed := envelopes[d.Origin.Key].Sealed; {
		case !seal.WellFormed(sealed): // no key would help
		case e.Keyring.Check(d.Origin.ID, sealed, d.Origin.Workload):
			d.next = d.WithKey(d.next, now)
		default:
			d.next = d.WithoutKey(p, now)
		}
	}
	return nil
}

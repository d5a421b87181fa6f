package maintenance

import (
	"context"
	"time"
)

// usageRest is how many times as long as a count took the next one waits, so that counting never crowds out storing.
const usageRest = 4

func (m *Maintenance) usageCounter() func(context.Context) error {
	var next time.Time
	var failure error
	return func(ctx context.Context) error {
		if began := time.Now(); began.After(next) {
			_, failure = m.Archive.RollUpUsage(ctx)
			next = time.Now().Add(min(usageRest*time.Since(began), time.Minute))
		}
		return failure
	}
}

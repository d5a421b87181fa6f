package maintenance

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
)

const (
	// A minute that is still filling, or whose backlog is draining, is read whole each time that it is counted. So that
	// this never crowds out storing and sending, the next count waits a second for each recountedASecond rows that the last one read.
	recountedASecond = 5000
	// Limit: how far counts by the minute trail the calls under heavy traffic.
	longestRest = 30 * time.Second
)

func (m *Maintenance) paced(count func(context.Context) (archive.Counted, error)) func(context.Context) error {
	var next time.Time
	return func(ctx context.Context) error {
		if m.Now().Before(next) {
			return nil
		}
		counted, err := count(ctx)
		if err == nil && !counted.Behind {
			next = m.Now().Add(min(time.Duration(counted.Rows)*time.Second/recountedASecond, longestRest))
		}
		return err
	}
}

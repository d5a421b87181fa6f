package health

import (
	"context"

	"github.com/google/uuid"
)

// An event keeps the cause that began an outage. The cause as it is now lives in the API's hash in Redis.
const latestFailureField = "failure"

func (m *Monitor) noteFailure(ctx context.Context, api, detail string) {
	_ = m.opts.Redis.HSet(ctx, keys(api, uuid.Nil)[0], latestFailureField, detail).Err() // the next probe says it again
}

// LatestFailures gives, for each unhealthy API, what its latest failed probe saw. Without Redis it is empty.
func (m *Monitor) LatestFailures(ctx context.Context) map[string]string {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	failures := map[string]string{}
	for _, api := range m.opts.Policy.Current().APIs {
		if m.Status(api.Name).State == Unhealthy {
			failures[api.Name] = m.opts.Redis.HGet(ctx, keys(api.Name, uuid.Nil)[0], latestFailureField).Val()
		}
	}
	return failures
}

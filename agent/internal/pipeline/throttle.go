package pipeline

import (
	"maps"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
)

// longestThrottle covers the time until the collector has the record, and holds the account's retries itself.
const longestThrottle = 5 * time.Second

// throttles holds, by account, until when a retry's Retry-After stops the errands that were already on their way.
type throttles struct {
	mu     sync.Mutex
	until  map[throttled]time.Time
	pruned time.Time
}

type throttled struct {
	api       string
	partition call.Partition
}

func (t *throttles) note(api string, partition call.Partition, retryAfter time.Duration) {
	if retryAfter <= 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now, key := time.Now(), throttled{api, partition}
	if t.until == nil {
		t.until = map[throttled]time.Time{}
	}
	if now.Sub(t.pruned) > longestThrottle {
		maps.DeleteFunc(t.until, func(_ throttled, until time.Time) bool { return until.Before(now) })
		t.pruned = now
	}
	if until := now.Add(min(retryAfter, longestThrottle)); until.After(t.until[key]) {
		t.until[key] = until
	}
}

func (t *throttles) left(api string, partition call.Partition) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Until(t.until[throttled{api, partition}])
}

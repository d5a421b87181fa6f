package chains

import (
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
)

// clock carries Redis's time forward on the monotonic clock. Only an agent that has never reached Redis uses its own.
type clock struct {
	mu      sync.Mutex
	reading call.Place
	at      time.Time
}

func (c *clock) now() call.Place {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.at.IsZero() {
		return call.PlaceAt(time.Now())
	}
	return c.carried()
}

func (c *clock) carried() call.Place { return c.reading + call.Place(time.Since(c.at).Microseconds()) }

// observe lets the clock go back only when the marks are whole. Until then they cannot
// say where a chain ends, and this may be another Redis, whose clock is behind the last one's.
func (c *clock) observe(chain order.Chain) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if chain.Whole || c.at.IsZero() || chain.Now > c.carried() {
		c.reading, c.at = chain.Now, time.Now()
	}
}

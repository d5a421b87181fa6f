package breaker

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// Entry is a transition of the fleet that waits in Redis for a collector.
type Entry struct {
	Transition
	API   string `json:"api"`
	Epoch string `json:"epoch"`

	text string
}

// Valid reports whether the entry could be read. Agents can write to the log, so it is checked.
func (e Entry) Valid() bool {
	return e.From.Valid() && e.To.Valid() && e.API != "" && e.At > 0 && len(e.text) < 1024
}

// Log returns the waiting transitions, oldest first.
func (c *Conn) Log(ctx context.Context) ([]Entry, error) {
	texts, err := c.redis.LRange(ctx, logKey, 0, -1).Result()
	if err != nil {
		return nil, fmt.Errorf("read breaker transitions: %w", err)
	}
	entries := make([]Entry, len(texts))
	for i, text := range texts {
		if json.Unmarshal([]byte(text), &entries[i]) != nil {
			entries[i] = Entry{}
		}
		entries[i].text = text
	}
	return entries, nil
}

// Forget removes entries from the log. Several collectors may remove the same ones.
func (c *Conn) Forget(ctx context.Context, entries []Entry) error {
	_, err := c.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, e := range entries {
			p.LRem(ctx, logKey, 1, e.text)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("remove stored breaker transitions: %w", err)
	}
	return nil
}

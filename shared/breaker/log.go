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
	Name  Name   `json:"api"`
	Epoch string `json:"epoch"`

	key, text string
}

// Valid reports whether the entry could be read. Agents can write to the log, so it is checked.
func (e Entry) Valid() bool {
	return e.From.Valid() && e.To.Valid() && e.Name != "" && e.At > 0 && len(e.text) < 1024
}

// Log returns the waiting transitions of APIs, oldest first, and then those of partitions.
func (c *Conn) Log(ctx context.Context) ([]Entry, error) {
	keys, lists := []string{logKey, partitionLogKey}, map[string]*redis.StringSliceCmd{}
	_, err := c.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, key := range keys {
			lists[key] = p.LRange(ctx, key, 0, -1)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read breaker transitions: %w", err)
	}
	var entries []Entry
	for _, key := range keys {
		for _, text := range lists[key].Val() {
			var e Entry
			if json.Unmarshal([]byte(text), &e) != nil {
				e = Entry{}
			}
			e.key, e.text = key, text
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// Forget removes entries from the log. Several collectors may remove the same ones.
func (c *Conn) Forget(ctx context.Context, entries []Entry) error {
	_, err := c.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, e := range entries {
			p.LRem(ctx, e.key, 1, e.text)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("remove stored breaker transitions: %w", err)
	}
	return nil
}

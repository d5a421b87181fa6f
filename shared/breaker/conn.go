package breaker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Conn is one spell of contact with the fleet's breakers. It is safe for concurrent use.
type Conn struct {
	redis redis.UniversalClient
	hints chan struct{}

	mu      sync.Mutex
	board   *Board
	changes Changes
	news    []news
}

// NewConn returns a Conn that gets no hints; Follow makes those that do.
func NewConn(client redis.UniversalClient) *Conn {
	return &Conn{redis: client, hints: make(chan struct{}, 1), board: &Board{Clock: LocalClock()}}
}

// Hints fires when the board may have changed. Hints can be lost, so Sync on a timer too.
func (c *Conn) Hints() <-chan struct{} { return c.hints }

// Changed returns the newest board, and what has changed among its partitions since the last call.
func (c *Conn) Changed() (*Board, Changes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes := c.changes
	c.changes = Changes{}
	return c.board, changes
}

type scriptRequest struct {
	Report
	Channel    string    `json:"channel"`
	Fresh      string    `json:"fresh"`
	Known      string    `json:"known"` // the epoch of the two positions
	APIs       position  `json:"apis"`
	Partitions position  `json:"partitions"`
	Name       Name      `json:"name,omitempty"`
	Override   *Override `json:"override,omitempty"`
}

func (r scriptRequest) run(ctx context.Context, client redis.Scripter, script *redis.Script, keys ...string) *redis.Cmd {
	r.Channel, r.Fresh = channel, rand.Text()
	text, _ := json.Marshal(r) // plain fields, and a validated policy's rate is finite
	return script.Run(ctx, client, slices.Concat(boardKeys, keys), text)
}

// Sync applies a report and returns the newest board. granted is the
// generation in which a step's Ask was granted, or 0.
func (c *Conn) Sync(ctx context.Context, report Report) (board *Board, granted int64, err error) {
	c.mu.Lock()
	known := c.board
	c.mu.Unlock()

	request := scriptRequest{Report: report, Known: known.Epoch, APIs: known.apisAt, Partitions: known.partitionsAt}
	sent := time.Now()
	items, err := request.run(ctx, c.redis, syncScript, report.keys()...).StringSlice()
	received := time.Now()
	if err != nil {
		return nil, 0, fmt.Errorf("sync breakers: %w", err)
	}
	reply, err := decodeReply(items)
	if err != nil {
		return nil, 0, err
	}
	next := &Board{
		Epoch: reply.Epoch, Born: reply.Born, Overrides: known.Overrides, overrode: reply.Overrides,
		Clock: known.Clock.observe(sent, received, reply.reading()), At: Millis(reply.reading().Milliseconds()),
		apisAt: reply.APIs.position, partitionsAt: reply.Partitions.position,
	}
	if next.Epoch != known.Epoch || next.overrode != known.overrode {
		if next.Overrides, err = c.overrides(ctx); err != nil {
			return nil, 0, err
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	// Of two calls that overlapped, the older answer must not replace the newer.
	if c.board == known || next.follows(c.board) {
		c.advance(next, reply)
	}
	return c.board, reply.Granted, nil
}

// advance expects mu held. The reply may repeat changes that the present board has.
func (c *Conn) advance(next *Board, reply syncReply) {
	next.views, next.Partitions = c.board.views, c.board.Partitions
	if reply.APIs.Whole {
		next.views = reply.APIs.views
	} else if len(reply.APIs.views) > 0 {
		next.views = map[Name]View{}
		maps.Copy(next.views, c.board.views)
		maps.Copy(next.views, reply.APIs.views)
	}
	if reply.Partitions.Whole {
		next.Partitions = &Partitions{}
	}
	next.Partitions.apply(reply.Partitions.views)
	c.changes.All = c.changes.All || reply.Partitions.Whole || next.overrode != c.board.overrode
	c.changes.add(reply.Partitions.views)
	next.Received = time.Now()
	c.board = next
}

// overrides is a command of its own: Redis demands write access to every key that a script names.
func (c *Conn) overrides(ctx context.Context) (map[Name]Override, error) {
	fields, err := c.redis.HGetAll(ctx, overridesKey).Result()
	if err != nil {
		return nil, fmt.Errorf("read breaker overrides: %w", err)
	}
	overrides := make(map[Name]Override, len(fields))
	for name, text := range fields {
		var o Override
		if json.Unmarshal([]byte(text), &o) == nil {
			overrides[Name(name)] = o
		}
	}
	return overrides, nil
}

// SetOverride publishes an override, unless Redis has one as new. It needs a collector's login.
func (c *Conn) SetOverride(ctx context.Context, name Name, o Override) error {
	keys := []string{overridesKey}
	if name.OfPartition() {
		keys = append(keys, partitionKey+string(name))
	}
	if err := (scriptRequest{Name: name, Override: &o}).run(ctx, c.redis, overrideScript, keys...).Err(); err != nil {
		return fmt.Errorf("publish the override of %q: %w", name, err)
	}
	return nil
}

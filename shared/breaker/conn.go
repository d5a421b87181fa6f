package breaker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Conn is one spell of contact with the fleet's breakers. It is safe for concurrent use.
type Conn struct {
	redis redis.UniversalClient
	hints chan struct{}

	mu    sync.Mutex
	board *Board
}

// NewConn returns a Conn that gets no hints; Follow makes those that do.
func NewConn(client redis.UniversalClient) *Conn {
	return &Conn{redis: client, hints: make(chan struct{}, 1), board: &Board{Clock: LocalClock()}}
}

// Hints fires when the board may have changed. Hints can be lost, so Sync on a timer too.
func (c *Conn) Hints() <-chan struct{} { return c.hints }

// Report is what an agent has to tell. The zero value only reads.
type Report struct {
	Reporter string `json:"reporter"`
	Seq      int64  `json:"seq"`   // rises with each report that has Counts
	Epoch    string `json:"epoch"` // of the steps' generations
	Steps    []Step `json:"steps,omitempty"`
}

// Step is a report's part for one API, applied in the order of its fields.
type Step struct {
	API      string    `json:"api"`
	Rules    Rules     `json:"rules"`
	Gen      int64     `json:"gen"` // of Counts
	Counts   *Counts   `json:"counts,omitempty"`
	Verdicts []Verdict `json:"verdicts,omitempty"`
	Renew    []string  `json:"renew,omitempty"`
	Ask      string    `json:"ask,omitempty"` // a trial's id; at most one in a report
}

type scriptRequest struct {
	Report
	Channel  string    `json:"channel"`
	Fresh    string    `json:"fresh"`
	Version  int64     `json:"version"`
	API      string    `json:"api,omitempty"`
	Override *Override `json:"override,omitempty"`
}

type syncReply struct {
	Seconds, Micros, Granted, Version, Overrides int64
	Epoch                                        string
	Born                                         Millis
}

func (r scriptRequest) run(ctx context.Context, client redis.Scripter, script *redis.Script, keys ...string) *redis.Cmd {
	r.Channel, r.Fresh = channel, rand.Text()
	text, _ := json.Marshal(r) // plain fields, and a validated policy's rate is finite
	return script.Run(ctx, client, append([]string{boardKey, machinesKey}, keys...), text)
}

// Sync applies a report and returns the newest board. granted is the
// generation in which a step's Ask was granted, or 0.
func (c *Conn) Sync(ctx context.Context, report Report) (board *Board, granted int64, err error) {
	c.mu.Lock()
	known := c.board
	c.mu.Unlock()

	request := scriptRequest{Report: report, Version: known.version}
	if len(report.Steps) == 0 {
		request.Epoch = known.Epoch
	} else if report.Epoch != known.Epoch {
		request.Version = -1
	}
	sent := time.Now()
	items, err := request.run(ctx, c.redis, syncScript, logKey, reporterKey+report.Reporter).StringSlice()
	if err != nil {
		return nil, 0, fmt.Errorf("sync breakers: %w", err)
	}
	var reply syncReply
	if len(items) == 0 || json.Unmarshal([]byte(items[0]), &reply) != nil {
		return nil, 0, errors.New("sync breakers: unreadable reply")
	}
	reading := time.Duration(reply.Seconds)*time.Second + time.Duration(reply.Micros)*time.Microsecond
	next := &Board{
		Epoch: reply.Epoch, Born: reply.Born, version: reply.Version, overrode: reply.Overrides,
		Clock: known.Clock.observe(sent, time.Now(), reading), At: Millis(reading.Milliseconds()),
		views: known.views, Overrides: known.Overrides,
	}
	if len(items) > 1 {
		next.views = decodeViews(items[1:])
	}
	if next.Epoch != known.Epoch || next.overrode != known.overrode {
		if next.Overrides, err = c.overrides(ctx); err != nil {
			return nil, 0, err
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	// Of two calls that overlapped, the older answer must not replace the newer.
	if c.board == known || next.Epoch == c.board.Epoch && next.At >= c.board.At && next.version >= c.board.version {
		next.Received = time.Now()
		c.board = next
	}
	return c.board, reply.Granted, nil
}

func decodeViews(fields []string) map[string]View {
	views := make(map[string]View, len(fields)/2)
	for i := 0; i+1 < len(fields); i += 2 {
		var v View
		if !strings.HasPrefix(fields[i], "#") && json.Unmarshal([]byte(fields[i+1]), &v) == nil && v.State.Valid() {
			views[fields[i]] = v
		}
	}
	return views
}

// overrides is a command of its own: Redis demands write access to every key that a script names.
func (c *Conn) overrides(ctx context.Context) (map[string]Override, error) {
	fields, err := c.redis.HGetAll(ctx, overridesKey).Result()
	if err != nil {
		return nil, fmt.Errorf("read breaker overrides: %w", err)
	}
	overrides := make(map[string]Override, len(fields))
	for api, text := range fields {
		var o Override
		if json.Unmarshal([]byte(text), &o) == nil {
			overrides[api] = o
		}
	}
	return overrides, nil
}

// SetOverride publishes an override, unless Redis has one as new. It needs a collector's login.
func (c *Conn) SetOverride(ctx context.Context, api string, o Override) error {
	if err := (scriptRequest{API: api, Override: &o}).run(ctx, c.redis, overrideScript, overridesKey).Err(); err != nil {
		return fmt.Errorf("publish the override of %s: %w", api, err)
	}
	return nil
}

package order

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Every key has the same hash tag, so that one script can reach them all in a Cluster.
const (
	prefix = "outrigger:v1:order:{o}:"

	marksKey   = prefix + "marks"   // sorted set of Mark.member, by its bytes; and "whole", which is thus lost with them
	holdersKey = prefix + "holders" // hash: member -> "SERIAL AGENT", until a collector has the call
	agentsKey  = prefix + "agents"  // hash: agent -> "SEEN SETTLED EPOCH"
	stateKey   = prefix + "state"   // hash: epoch, born, rebuilt, tended, resumed
	movingKey  = prefix + "moving:" // + order key; its streak of deliveries. It expires
	latestKey  = prefix + "latest:" // + order key; its Latest. It expires

	// marksAScript keeps each command short, since a live call may be waiting behind it.
	marksAScript = 500
)

var keys = []string{marksKey, holdersKey, agentsKey, stateKey}

var (
	//go:embed common.lua
	commonLua string
	//go:embed look.lua
	lookLua string
	//go:embed write.lua
	writeLua string
	//go:embed beat.lua
	beatLua string
	//go:embed tend.lua
	tendLua string
	//go:embed sight.lua
	sightLua string
	//go:embed latest.lua
	latestLua string

	lookScript   = redis.NewScript(commonLua + lookLua)
	writeScript  = redis.NewScript(commonLua + writeLua)
	beatScript   = redis.NewScript(commonLua + beatLua)
	tendScript   = redis.NewScript(commonLua + tendLua)
	sightScript  = redis.NewScript(commonLua + sightLua)
	latestScript = redis.NewScript(commonLua + latestLua)
)

// Marks is the marks in one Redis. It is safe for concurrent use.
type Marks struct{ redis redis.UniversalClient }

// New returns the marks in a Redis.
func New(client redis.UniversalClient) *Marks { return &Marks{client} }

// Chain is what a live call finds of its key.
type Chain struct {
	Now    call.Place // Redis's clock
	Last   call.Place // of its last mark; 0 if it has none
	Whole  bool       // no mark is missing
	Moving bool       // one of its calls has just been delivered
	Long   bool       // it has more than ShortChain marks
}

// ShortChain is how many calls a chain may hold and still be about to empty.
const ShortChain = 64

// Look writes nothing.
func (m *Marks) Look(ctx context.Context, key call.Hash) (Chain, error) {
	return m.look(ctx, key, nil)
}

// Enter is Look for a call that goes live if the chain is empty. It is then its key's Latest, if one is kept.
func (m *Marks) Enter(ctx context.Context, key, content call.Hash) (Chain, error) {
	return m.look(ctx, key, content[:])
}

func (m *Marks) look(ctx context.Context, key call.Hash, content []byte) (Chain, error) {
	reply, err := lookScript.Run(ctx, m.redis, append(slices.Clip(keys), moving(key), latest(key)), key[:], ShortChain, content).Int64Slice()
	if err != nil {
		return Chain{}, fmt.Errorf("look for an order mark: %w", err)
	}
	return Chain{Now: call.Place(reply[0]), Last: call.Place(reply[1]), Whole: reply[2] == 1, Moving: reply[3] == 1, Long: reply[4] == 1}, nil
}

func moving(key call.Hash) string { return movingKey + hex.EncodeToString(key[:]) }

// Held is a mark whose call is in an agent's spool.
type Held struct {
	Mark
	Serial Serial
}

// Hold adds an agent's marks.
func (m *Marks) Hold(ctx context.Context, agent string, held ...Held) error {
	return write(ctx, m, held, func(h Held) (Mark, string) { return h.Mark, fmt.Sprintf("%d %s", h.Serial, agent) })
}

// Confirm adds the marks of calls that the ledger has.
func (m *Marks) Confirm(ctx context.Context, marks ...Mark) error {
	return write(ctx, m, marks, func(mark Mark) (Mark, string) { return mark, "confirm" })
}

// Remove takes marks away.
func (m *Marks) Remove(ctx context.Context, marks ...Mark) error {
	return write(ctx, m, marks, func(mark Mark) (Mark, string) { return mark, "remove" })
}

func write[T any](ctx context.Context, m *Marks, items []T, change func(T) (Mark, string)) error {
	for part := range slices.Chunk(items, marksAScript) {
		args := make([]any, 0, 2*len(part))
		for _, item := range part {
			mark, how := change(item)
			args = append(args, mark.member(), how)
		}
		if err := writeScript.Run(ctx, m.redis, keys, args...).Err(); err != nil {
			return fmt.Errorf("write order marks: %w", err)
		}
	}
	return nil
}

// Report is an agent's word on its marks.
type Report struct {
	Agent string
	// Settled is a serial below which each of its marks has had its call shipped, or was never promised.
	Settled Serial
	// CaughtUp is the epoch in which each of its promises is marked or shipped, or Gone.
	CaughtUp string
}

// Gone is the CaughtUp of an agent that has shipped everything, and will promise no more.
const Gone = "gone"

// Beat says that an agent lives, and returns the epoch with the parts of a Chain that no key bears on.
func (m *Marks) Beat(ctx context.Context, r Report) (epoch string, chain Chain, err error) {
	reply, err := beatScript.Run(ctx, m.redis, keys, rand.Text(), r.Agent, uint64(r.Settled), r.CaughtUp).StringSlice()
	if err != nil {
		return "", chain, fmt.Errorf("report on order marks: %w", err)
	}
	return reply[0], Chain{Now: call.Place(number(reply[1])), Whole: reply[2] == "1"}, nil
}

// Marked reports, for each key, whether it has a mark or may lack one.
func (m *Marks) Marked(ctx context.Context, orderKeys []call.Hash) ([]bool, error) {
	pipe, replies := m.redis.Pipeline(), make([]*redis.StringSliceCmd, len(orderKeys))
	for i, key := range orderKeys {
		from := string(key[:])
		replies[i] = pipe.ZRangeArgs(ctx, redis.ZRangeArgs{Key: marksKey, ByLex: true, Start: "[" + from, Stop: "(" + from + "\xff", Count: 1})
	}
	whole := pipe.ZScore(ctx, marksKey, "whole")
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, fmt.Errorf("look for order marks: %w", err)
	}
	marked := make([]bool, len(replies))
	for i, reply := range replies {
		marked[i] = len(reply.Val()) > 0 || reply.Err() != nil || whole.Err() != nil
	}
	return marked, nil
}

// Full reports whether an error says that Redis has no memory for a mark. It then still answers questions.
func Full(err error) bool {
	return err != nil && strings.Contains(err.Error(), "OOM command not allowed")
}

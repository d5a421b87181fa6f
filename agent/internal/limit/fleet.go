package limit

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	keyPrefix = "outrigger:v1:limit:"

	// askTimeout is the most that a silent Redis delays a call. Later calls do not ask until it has answered again.
	// Limit: a limited call's wait for Redis, after which the agent keeps to its share.
	askTimeout = 200 * time.Millisecond
	mostAtOnce = 128
)

var (
	//go:embed take.lua
	takeSource string
	//go:embed return.lua
	returnSource string

	takeScript, returnScript = redis.NewScript(takeSource), redis.NewScript(returnSource)
)

// fleetSlots is one spell of contact with Redis. The asks that come during one round trip
// share the next, so a rush of calls neither opens connections nor passes for an outage.
type fleetSlots struct {
	redis redis.UniversalClient
	asks  chan *pending
	ended chan struct{}
}

type pending struct {
	script *redis.Script
	keys   []string
	args   []any
	reply  chan []int64 // nil if nobody waits for it
}

// keys share a hash tag, and each account has its own, so a Cluster spreads them. They do not show the account.
func (a account) keys() []string {
	sum := sha256.Sum256([]byte(a.partition))
	key := keyPrefix + "{" + a.api + ":" + hex.EncodeToString(sum[:12]) + "}"
	return []string{key, key + ":returned"}
}

func taking(a ask, booked micros) *pending {
	args := []any{int64(a.interval), int64(a.lead), a.retry, int64(a.patience), int64(horizon), int64(booked)}
	return &pending{script: takeScript, keys: a.keys(), args: args, reply: make(chan []int64, 1)}
}

func (f *fleetSlots) take(a ask, booked micros) (_ answer, heard bool) {
	p := taking(a, booked)
	f.send(p)
	select {
	case reply := <-p.reply:
		return answerOf(reply), true
	case <-f.ended:
		return answer{}, false
	}
}

func answerOf(reply []int64) answer {
	return answer{granted: reply[0] == 1, slot: micros(reply[1]), pause: micros(reply[2]), roomIn: micros(reply[3])}
}

// giveBack does not wait for the answer. If it is lost, a slot passes unused.
func (f *fleetSlots) giveBack(a ask, slot micros) {
	f.send(&pending{script: returnScript, keys: a.keys(), args: []any{int64(a.interval), a.retry, int64(slot)}})
}

func (f *fleetSlots) send(p *pending) {
	select {
	case f.asks <- p:
	case <-f.ended:
	}
}

func (f *fleetSlots) gather(first *pending) []*pending {
	batch := []*pending{first}
	for len(batch) < mostAtOnce && len(f.asks) > 0 {
		batch = append(batch, <-f.asks)
	}
	return batch
}

// check books a slot of no account, which fails wherever a call's would: a full Redis, or a login that lacks the rights.
func (f *fleetSlots) check(ctx context.Context, timeout time.Duration) error {
	return f.answer(ctx, timeout, []*pending{taking(ask{pace: pace{interval: 1}}, 0)})
}

func (f *fleetSlots) answer(ctx context.Context, timeout time.Duration, batch []*pending) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pipe, commands := f.redis.Pipeline(), make([]*redis.Cmd, len(batch))
	for i, p := range batch {
		commands[i] = p.script.EvalSha(ctx, pipe, p.keys, p.args...)
	}
	if _, err := pipe.Exec(ctx); err != nil && !redis.HasErrorPrefix(err, "NOSCRIPT") {
		return err
	}
	for i, p := range batch {
		if redis.HasErrorPrefix(commands[i].Err(), "NOSCRIPT") {
			commands[i] = p.script.Run(ctx, f.redis, p.keys, p.args...)
		}
		if p.reply != nil {
			reply, err := commands[i].Int64Slice()
			if err != nil {
				return err
			}
			p.reply <- reply
		}
	}
	return nil
}

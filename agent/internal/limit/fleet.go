package limit

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redisconn"
)

const (
	keyPrefix = "outrigger:v1:limit:"

	// askTimeout is the most that a silent Redis delays a call. Later calls do not ask until it has answered again.
	askTimeout = 200 * time.Millisecond
	checkEvery = time.Second
	redial     = 200 * time.Millisecond
)

var (
	//go:embed take.lua
	takeSource string
	//go:embed return.lua
	returnSource string

	takeScript, returnScript = redis.NewScript(takeSource), redis.NewScript(returnSource)
)

// login is zero while no API has a limit.
type login struct {
	url, caPEM string
	limited    bool
}

// Configure applies a policy and a Redis login. The limiter connects only while some API has a limit.
func (l *Limiter) Configure(p *policy.Policy, redisURL string, caPEM []byte) {
	var next login
	if slices.ContainsFunc(p.APIs, func(api *policy.API) bool { return api.Limit.Rate > 0 }) {
		next = login{url: redisURL, caPEM: string(caPEM), limited: true}
	}
	if *l.login.Swap(&next) != next {
		select {
		case l.newLogin <- struct{}{}:
		default:
		}
	}
}

// Run keeps the limiter in touch with Redis until ctx ends.
func (l *Limiter) Run(ctx context.Context) error {
	for warned := false; ; {
		var again <-chan time.Time
		if current := l.login.Load(); current.url != "" {
			linked, err := l.share(ctx, current)
			if err != nil && ctx.Err() == nil && (linked || !warned) {
				l.log.Warn("Redis is out of reach; this agent keeps to its share of each limit until it is back", "error", err)
				warned = true
			}
			again = time.After(redial)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-l.newLogin:
		case <-again:
		}
	}
}

// share uses Redis until it fails or the login changes. Each spell has a new client, since one that has failed to dial backs off.
func (l *Limiter) share(ctx context.Context, current *login) (linked bool, _ error) {
	client, err := redisconn.Open(current.url, []byte(current.caPEM))
	if err != nil {
		return false, err
	}
	defer client.Close()
	defer l.fleet.Store(nil)
	fleet := &fleetSlots{redis: client, failed: make(chan error, 1)}
	// The first ask may be slow, since it connects.
	for timeout := checkEvery; *l.login.Load() == *current; timeout = askTimeout {
		if _, err := fleet.run(ctx, timeout, ask{pace: pace{interval: 1}}, 0); err != nil {
			return linked, err
		}
		if linked = true; l.fleet.Swap(fleet) == nil {
			l.log.Info("limits are shared with the fleet through Redis")
		}
		select {
		case <-ctx.Done():
			return true, nil
		case err := <-fleet.failed:
			return true, err
		case <-l.newLogin:
		case <-time.After(checkEvery):
		}
	}
	return linked, nil
}

// fleetSlots is one spell of contact with Redis.
type fleetSlots struct {
	redis  redis.UniversalClient
	failed chan error
}

// keys share a hash tag, and each account has its own, so a Cluster spreads them. They do not show the account.
func (a account) keys() []string {
	sum := sha256.Sum256([]byte(a.partition))
	key := keyPrefix + "{" + a.api + ":" + hex.EncodeToString(sum[:12]) + "}"
	return []string{key, key + ":returned"}
}

func (f *fleetSlots) take(ctx context.Context, a ask, booked micros) (answer, bool) {
	got, err := f.run(ctx, askTimeout, a, booked)
	if err != nil {
		select {
		case f.failed <- err:
		default:
		}
	}
	return got, err == nil
}

func (f *fleetSlots) run(ctx context.Context, timeout time.Duration, a ask, booked micros) (answer, error) {
	// A caller that hangs up must not look like a Redis that is silent.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	reply, err := takeScript.Run(ctx, f.redis, a.keys(),
		int64(a.interval), int64(a.lead), a.retry, int64(a.patience), int64(horizon), int64(booked)).Int64Slice()
	if err != nil {
		return answer{}, err
	}
	return answerOf(reply), nil
}

func answerOf(reply []int64) answer {
	return answer{granted: reply[0] == 1, slot: micros(reply[1]), pause: micros(reply[2]), roomIn: micros(reply[3])}
}

func (f *fleetSlots) giveBack(a ask, slot micros) {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	returnScript.Run(ctx, f.redis, a.keys(), int64(a.interval), a.retry, int64(slot)) // if it fails, a slot passes unused
}

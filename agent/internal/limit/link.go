package limit

import (
	"context"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redisconn"
)

const (
	checkEvery = time.Second
	redial     = 200 * time.Millisecond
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
	fleet := &fleetSlots{redis: client, asks: make(chan *pending, mostAtOnce), ended: make(chan struct{})}
	defer close(fleet.ended)
	if err := fleet.check(ctx, checkEvery); err != nil { // it may be slow, since it connects
		return false, err
	}
	l.fleet.Store(fleet)
	defer l.fleet.Store(nil)
	l.log.Info("limits are shared with the fleet through Redis")

	quiet := time.NewTicker(checkEvery)
	defer quiet.Stop()
	for err == nil && ctx.Err() == nil && *l.login.Load() == *current {
		select {
		case first := <-fleet.asks:
			err = fleet.answer(ctx, askTimeout, fleet.gather(first))
		case <-quiet.C:
			err = fleet.check(ctx, askTimeout)
		case <-l.newLogin:
		case <-ctx.Done():
		}
	}
	return true, err
}

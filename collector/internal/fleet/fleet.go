// Package fleet is the collector's side of the control stream: who the agents
// are, what they are told, and how much room they have for orders.
//
// A collector gives orders only to the agents connected to it, and learns of
// the others through Redis.
package fleet

import (
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// Options are the fleet's collaborators.
type Options struct {
	Log    *slog.Logger
	Policy *policy.Source
	Redis  redis.UniversalClient
	Ring   *seal.Ring
}

// Fleet serves the control stream.
type Fleet struct {
	control.UnimplementedControlServer
	log            *slog.Logger
	policy         *policy.Source
	redis          redis.UniversalClient
	id             string
	authenticators []Authenticator
	closing        chan struct{}

	mu         sync.Mutex
	sessions   map[string][]*session // by workload
	elsewhere  []AgentInfo           // connected to other collectors
	lastSeen   map[string]time.Time  // by workload, on any collector
	blindUntil time.Time             // the start, or the last time that Redis gave no news of other collectors
	ring       *seal.Ring
	redisURL   string
	redisCA    []byte
	changed    chan struct{} // closed and replaced when the ring or the login changes
}

// New returns a fleet with no agents.
func New(options Options) *Fleet {
	return &Fleet{
		log: options.Log, policy: options.Policy, redis: options.Redis, ring: options.Ring,
		id: rand.Text(), blindUntil: time.Now(), closing: make(chan struct{}), changed: make(chan struct{}),
		sessions: map[string][]*session{}, lastSeen: map[string]time.Time{},
	}
}

// Close ends every control stream once its orders are out, so that the agents find another collector.
func (f *Fleet) Close() { close(f.closing) }

// SetRedisLogin gives every agent the login that reaches breaker keys.
func (f *Fleet) SetRedisLogin(url string, caPEM []byte) {
	f.change(func() { f.redisURL, f.redisCA = url, caPEM })
}

// SetRing gives every agent its keys from a new ring.
func (f *Fleet) SetRing(ring *seal.Ring) { f.change(func() { f.ring = ring }) }

func (f *Fleet) change(apply func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	apply()
	close(f.changed)
	f.changed = make(chan struct{})
}

// config returns what the workload's agents are told, and channels that close when it is out of date.
func (f *Fleet) config(workload string) (config *control.Config, policyChanged, keysChanged <-chan struct{}) {
	policyChanged = f.policy.Changed()
	p := f.policy.Current()
	config = &control.Config{Workload: workload, Policy: p.ForWorkload(workload).Encode(), PolicyVersion: p.Version()}
	f.mu.Lock()
	defer f.mu.Unlock()
	config.RedisUrl, config.RedisCaPem = f.redisURL, f.redisCA
	for _, key := range f.ring.For(workload).Keys {
		config.Keys = append(config.Keys, &control.Key{Id: key.ID, Secret: key.Secret})
	}
	return config, policyChanged, f.changed
}

// Open returns the request in a call's envelope.
func (f *Fleet) Open(id uuid.UUID, envelope []byte, owner string) (*seal.Request, error) {
	return f.keys(owner).Open(id, envelope)
}

func (f *Fleet) keys(workload string) seal.Keys {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ring.For(workload)
}

// Reseal makes a call's envelope one that the sender can open.
func (f *Fleet) Reseal(id uuid.UUID, envelope []byte, owner, sender string) ([]byte, error) {
	if owner == sender {
		return envelope, nil
	}
	request, err := f.Open(id, envelope, owner)
	if err != nil {
		return nil, err
	}
	return f.keys(sender).Seal(id, request)
}

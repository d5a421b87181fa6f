// Package fleet is the collector's side of the control stream: who the agents
// are, what they are told, and how much room they have for errands.
//
// A collector gives errands only to the agents connected to it, and learns of
// the others through Redis.
package fleet

import (
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/keyring"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Options are the fleet's collaborators.
type Options struct {
	Log     *slog.Logger
	Policy  *policy.Source
	Redis   redis.UniversalClient
	Keyring *keyring.Keyring
}

// Fleet serves the control stream.
type Fleet struct {
	control.UnimplementedControlServer
	log            *slog.Logger
	policy         *policy.Source
	redis          redis.UniversalClient
	keyring        *keyring.Keyring
	id             string
	redisURL       string
	redisCA        []byte
	authenticators []Authenticator
	results        Results
	pulses         Pulses
	closing        chan struct{}
	started        time.Time

	mu         sync.Mutex
	census     census
	sessions   map[string][]*session // by workload
	elsewhere  []AgentInfo           // connected to other collectors
	lastSeen   map[string]time.Time  // by workload, on any collector
	blindUntil time.Time             // the start, or the last time that Redis gave no news of other collectors
}

// New returns a fleet with no agents.
func New(options Options) *Fleet {
	return &Fleet{
		log: options.Log, policy: options.Policy, redis: options.Redis, keyring: options.Keyring,
		id: rand.Text(), started: time.Now(), blindUntil: time.Now(), closing: make(chan struct{}),
		sessions: map[string][]*session{}, lastSeen: map[string]time.Time{},
	}
}

// Close ends every control stream once its errands are out, so that the agents find another collector.
func (f *Fleet) Close() { close(f.closing) }

// SetRedisLogin sets the login by which agents reach breaker keys. Call it before serving.
func (f *Fleet) SetRedisLogin(url string, caPEM []byte) { f.redisURL, f.redisCA = url, caPEM }

// config returns what the workload's agents are told, and channels that close when it is out of date.
func (f *Fleet) config(workload string, capabilities []string) (config *control.Config, policyChanged, keysChanged <-chan struct{}) {
	policyChanged, keysChanged = f.policy.Changed(), f.keyring.Changed()
	p := f.policy.Current()
	config = &control.Config{
		Workload: workload, Policy: p.ForWorkload(workload).ForAgent(capabilities).Encode(), PolicyVersion: p.Version(),
		RedisUrl: f.redisURL, RedisCaPem: f.redisCA, IdentityKey: f.keyring.IdentityKey(),
	}
	for _, key := range f.keyring.Current().For(workload).Keys {
		config.Keys = append(config.Keys, &control.Key{Id: key.ID, Secret: key.Secret})
	}
	return config, policyChanged, keysChanged
}

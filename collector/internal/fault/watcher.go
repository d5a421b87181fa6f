package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	lookEvery   = 500 * time.Millisecond
	pingEvery   = time.Second
	pingTimeout = 3 * time.Second
)

// Store names a store, as its metric does.
type Store string

const (
	ClickHouse Store = "clickhouse"
	Redis      Store = "redis"
)

var outages = map[Store]string{
	ClickHouse: "ClickHouse is not answering – calls still flow and agents keep their records, but nothing is stored or retried.",
	Redis:      "Redis is not answering – calls still flow under each agent's own breakers, but retries, probes and other alerts wait.",
}

// ErrFull is a ping's answer for a Redis that answers, but has no room.
var ErrFull = errors.New("out of memory")

const redisFull = "Redis is short of memory – retries go on more slowly, breakers may not be shared, and probes and other alerts may be late. Raise its maxmemory."

// Options are what a Watcher looks at.
type Options struct {
	Policy *policy.Source
	Agents func(context.Context) []fleet.AgentInfo
	Pings  map[Store]func(context.Context) error
	Meter  metric.Meter
	// MissingKey describes a waiting call that the key ring does not open, or is empty.
	MissingKey func() string
}

// Watcher keeps the list of faults current.
type Watcher struct {
	opts   Options
	down   map[Store]*atomic.Pointer[string] // what to say of it; nil while it is well
	faults atomic.Pointer[[]Fault]
}

// NewWatcher returns a Watcher that knows of no fault until it is run.
func NewWatcher(opts Options) (*Watcher, error) {
	w := &Watcher{opts: opts, down: map[Store]*atomic.Pointer[string]{ClickHouse: {}, Redis: {}}}
	w.faults.Store(new([]Fault))
	return w, w.registerGauges()
}

// Run watches until ctx ends. It needs neither store.
func (w *Watcher) Run(ctx context.Context) error {
	var pings sync.WaitGroup
	for store, ping := range w.opts.Pings {
		pings.Go(func() {
			for ok := true; ok; ok = loop.Sleep(ctx, pingEvery) {
				limited, cancel := context.WithTimeout(ctx, pingTimeout)
				switch err := ping(limited); {
				case err == nil || ctx.Err() != nil:
					w.down[store].Store(nil)
				case errors.Is(err, ErrFull):
					w.down[store].Store(new(redisFull))
				default:
					w.down[store].Store(new(outages[store]))
				}
				cancel()
			}
		})
	}
	for loop.Sleep(ctx, lookEvery) {
		w.look(ctx)
	}
	pings.Wait()
	return nil
}

func (w *Watcher) look(ctx context.Context) {
	var faults []Fault
	for _, store := range []Store{ClickHouse, Redis} {
		if message := w.down[store].Load(); message != nil {
			faults = append(faults, Fault{Subject: Subject{Event: policy.StoreDown, Store: store}, Message: *message})
		}
	}
	if example := w.opts.MissingKey(); example != "" {
		faults = append(faults, Fault{Subject: Subject{Event: policy.KeyMissing}, Message: fmt.Sprintf(
			"Waiting calls do not open with this key ring – put their key back, and they go out within 5 minutes. One is %.300s.", example)})
	}
	theirs := ofAgents(w.opts.Policy.Current(), w.opts.Agents(ctx))
	if err := w.opts.Policy.Err(); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		rejected := Fault{Subject: Subject{Event: policy.PolicyRejected}, Message: fmt.Sprintf("Policy refused, so the last good one is in force – %.600s", first)}
		faults = append(faults, rejected)
		theirs = slices.DeleteFunc(theirs, func(f Fault) bool { return f.Subject == rejected.Subject })
	}
	for _, trouble := range w.opts.Policy.Troubles() {
		faults = append(faults, ofTeam(trouble))
	}
	w.faults.Store(new(append(faults, theirs...)))
}

// Current lists the faults, each subject once. The caller must not change it.
func (w *Watcher) Current() []Fault { return *w.faults.Load() }

// Breaking returns a fault that makes the API's calls fail, if there is one.
func (w *Watcher) Breaking(api string) (Fault, bool) {
	for _, f := range w.Current() {
		if f.API == api && f.CallsFail {
			return f, true
		}
	}
	return Fault{}, false
}

package retry

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

const (
	dispatchEvery = 200 * time.Millisecond
	// batchesAtOnce bounds the load on ClickHouse. Queues wait their turn in order, which keeps release fair.
	batchesAtOnce = 4
	batchCalls    = 1000
	batchBytes    = 64 << 20 // of bodies; the call that passes it is the last
	batchLimit    = 30 * time.Second
)

// dispatcher keeps one worker on each queue that may flow through an agent of this collector.
type dispatcher struct {
	*Engine
	turns    chan struct{}
	working  sync.Map // of store.Queue
	workers  sync.WaitGroup
	warnings rate.Sometimes
}

func newDispatcher(e *Engine) *dispatcher {
	return &dispatcher{Engine: e, turns: make(chan struct{}, batchesAtOnce), warnings: rate.Sometimes{Interval: 10 * time.Second}}
}

func (d *dispatcher) run(ctx context.Context) error {
	defer d.workers.Wait()
	return loop.Every(ctx, d.Log, "read the retry schedule", dispatchEvery, func(passCtx context.Context) error {
		queues, err := d.schedule.queues(passCtx)
		// Workloads that share an API's rate take turns at being first.
		rand.Shuffle(len(queues), func(i, j int) { queues[i], queues[j] = queues[j], queues[i] })
		for _, queue := range queues {
			if _, busy := d.working.LoadOrStore(queue, true); !busy {
				d.workers.Go(func() {
					defer d.working.Delete(queue)
					d.drain(ctx, queue)
				})
			}
		}
		return err
	})
}

// drain sends batch after batch for as long as only the agents' capacity holds it back.
func (d *dispatcher) drain(ctx context.Context, queue store.Queue) {
	for more, usual := true, 0; more && ctx.Err() == nil; {
		d.turns <- struct{}{}
		usual = max(usual, d.room(queue))
		// A batch outlives a shutdown: claims left without orders would lapse as unknown.
		batchCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), batchLimit)
		var err error
		more, err = d.dispatch(batchCtx, queue)
		cancel()
		<-d.turns
		if err != nil {
			d.warnings.Do(func() { d.Log.Warn("cannot dispatch retries; will keep trying", "api", queue.API, "error", err) })
		}
		if more {
			usual = d.awaitRoom(ctx, queue, usual)
		}
	}
}

func (d *dispatcher) room(queue store.Queue) int {
	_, sender := d.route(queue, d.Policy.Current().API(queue.API))
	return min(d.Fleet.Room(sender, queue.API), batchCalls)
}

// awaitRoom gives the agents a moment to free most of their usual room, since a large batch
// costs ClickHouse little more than a small one. It returns what to take as usual from now on.
func (d *dispatcher) awaitRoom(ctx context.Context, queue store.Queue, usual int) int {
	const step = dispatchEvery / 10
	for waited := step; loop.Sleep(ctx, step) && waited < 2*dispatchEvery; waited += step {
		if d.room(queue) > usual*2/3 {
			return usual
		}
	}
	return d.room(queue)
}

// dispatch sends one batch, and reports whether more calls may be due.
func (e *Engine) dispatch(ctx context.Context, queue store.Queue) (more bool, err error) {
	p := e.Policy.Current()
	api := p.API(queue.API)
	hold, sender := e.route(queue, api)
	if hold.blocks() {
		return false, nil
	}
	most := batchCalls
	if hold.Trial {
		most = api.Breaker.HalfOpenTrialCalls
	}
	// Room is reserved after the lease, so that a queue with nothing due holds none.
	room := e.Fleet.Room(sender, api.Name)
	if slots, known := e.slotsACall.Load(api.Name); known && room > 0 {
		room = max(room/slots.(int), 1)
	}
	if most = min(most, room); most <= 0 {
		return false, nil
	}
	ids, err := e.schedule.lease(ctx, queue, e.now(), most, api.Retry.Rate, hold.Trial)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	b := batch{Engine: e, policy: p, api: api, queue: queue, sender: sender}
	if err := b.send(ctx, ids); err != nil {
		return false, err
	}
	return (len(ids) == most || b.bytes >= batchBytes) && !hold.Trial, nil
}

package uplink

import (
	"context"
	"sync"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
)

// capacity is how many retries run at once. As many probes may run beside them.
const capacity = 1024

// orders counts the orders under way, over all streams.
type orders struct {
	running  sync.WaitGroup
	ctx      context.Context // of every order
	cutShort context.CancelFunc

	mu              sync.Mutex
	retries, probes int
	draining        bool
}

// admit takes a place, or says why the order is declined.
func (u *Uplink) admit(count *int, startBy int64) (declined call.Cause) {
	o := &u.orders
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case u.clock() > startBy:
		return call.CauseOrderExpired
	case o.draining || *count >= capacity:
		return call.CauseAgentBusy
	}
	*count++
	o.running.Add(1)
	return ""
}

func (o *orders) free(count *int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	*count--
}

func (o *orders) isDraining() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.draining
}

// startRetry calls finish only when the order's record is on disk.
func (u *Uplink) startRetry(agent Agent, order *control.Retry, finish func(*control.Finished)) {
	if cause := u.admit(&u.orders.retries, order.GetStartByMs()); cause != "" {
		agent.Decline(order, cause)
		go func() { // so that a run of declines shares its fsyncs
			u.options.Spool.Sync()
			finish(&control.Finished{OrderId: order.GetOrderId()})
		}()
		return
	}
	go func() {
		defer u.orders.running.Done()
		gated := agent.Retry(u.orders.ctx, order)
		u.options.Spool.Sync()
		u.orders.free(&u.orders.retries)
		finish(&control.Finished{OrderId: order.GetOrderId(), Gated: gated})
	}()
}

func (u *Uplink) startProbe(agent Agent, order *control.Probe) {
	if cause := u.admit(&u.orders.probes, order.GetStartByMs()); cause != "" {
		agent.DeclineProbe(order, cause)
		return
	}
	go func() {
		defer u.orders.running.Done()
		defer u.orders.free(&u.orders.probes)
		agent.Probe(u.orders.ctx, order)
	}()
}

// Drain declines orders from now on, tells the collector so, and waits for those
// under way. When ctx ends it cuts them short, and their records say so.
func (u *Uplink) Drain(ctx context.Context) {
	u.orders.mu.Lock()
	u.orders.draining = true
	u.orders.mu.Unlock()
	u.announce()
	defer context.AfterFunc(ctx, u.orders.cutShort)()
	u.orders.running.Wait()
}

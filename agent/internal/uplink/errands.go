package uplink

import (
	"context"
	"sync"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
)

// capacity is how many retries run at once. As many probes may run beside them.
// Limit: retries that an agent runs at once.
const capacity = 1024

// errands counts the errands under way, over all streams.
type errands struct {
	running  sync.WaitGroup
	ctx      context.Context // of every errand
	cutShort context.CancelFunc

	mu              sync.Mutex
	retries, probes int
	draining        bool
}

// admit takes a place, or says why the errand is declined.
func (u *Uplink) admit(count *int, startBy int64) (declined call.Cause) {
	o := &u.errands
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case u.Clock() > startBy:
		return call.CauseErrandExpired
	case o.draining || *count >= capacity:
		return call.CauseAgentBusy
	}
	*count++
	o.running.Add(1)
	return ""
}

func (o *errands) free(count *int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	*count--
}

func (o *errands) isDraining() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.draining
}

// startRetry calls finish only when the errand's record is on disk.
func (u *Uplink) startRetry(agent Agent, errand *control.Retry, finish func(*control.Finished)) {
	if cause := u.admit(&u.errands.retries, errand.GetStartByMs()); cause != "" {
		agent.Decline(errand, cause)
		declineFollowers(agent, errand.GetThen())
		go func() { // so that a run of declines shares its fsyncs
			u.options.Spool.Sync()
			finish(&control.Finished{ErrandId: errand.GetErrandId()})
		}()
		return
	}
	go func() {
		defer u.errands.running.Done()
		gated := u.carry(agent, errand)
		u.options.Spool.Sync()
		u.errands.free(&u.errands.retries)
		finish(&control.Finished{ErrandId: errand.GetErrandId(), Gated: gated})
	}()
}

func (u *Uplink) startProbe(agent Agent, errand *control.Probe) {
	if cause := u.admit(&u.errands.probes, errand.GetStartByMs()); cause != "" {
		agent.DeclineProbe(errand, cause)
		return
	}
	go func() {
		defer u.errands.running.Done()
		defer u.errands.free(&u.errands.probes)
		agent.Probe(u.errands.ctx, errand)
	}()
}

// Drain declines errands from now on, tells the collector so, and waits for those
// under way. When ctx ends it cuts them short, and their records say so.
func (u *Uplink) Drain(ctx context.Context) {
	u.errands.mu.Lock()
	u.errands.draining = true
	u.errands.mu.Unlock()
	u.announce()
	defer context.AfterFunc(ctx, u.errands.cutShort)()
	u.errands.running.Wait()
}

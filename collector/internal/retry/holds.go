package retry

import (
	"context"

	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Hold is a gate's answer for one API. The zero value lets retries flow.
type Hold struct {
	Reason call.Reason
	Trial  bool // let a trickle through, as trials of a half-open breaker
}

// AddGate adds a check that whole queues wait on. It must answer from memory.
// Of several that hold a queue, the first added gives the reason.
func (e *Engine) AddGate(gate func(api *policy.API) Hold) { e.gates = append(e.gates, gate) }

func (h Hold) blocks() bool { return h.Reason != "" && !h.Trial }

// route returns what the queue waits for, and the workload that would send its retries.
func (e *Engine) route(queue store.Queue, api *policy.API) (hold Hold, sender string) {
	if api == nil {
		return Hold{Reason: call.ReasonUnlisted}, ""
	}
	for _, gate := range e.gates {
		answer := gate(api)
		if answer.blocks() {
			return answer, ""
		}
		if answer.Trial {
			hold = answer
		}
	}
	switch via := api.Retry.Via; {
	case api.KnownTo(queue.Workload) && e.Fleet.Present(queue.Workload):
		return hold, queue.Workload
	case via != "" && e.Fleet.Present(via):
		return hold, via
	case via == "" && !api.KnownTo(queue.Workload):
		return Hold{Reason: call.ReasonUnlisted}, ""
	default:
		return Hold{Reason: call.ReasonNoAgent}, ""
	}
}

// publishHolds tells the calls view what each queue waits for, at the cost of one row a change.
func (e *Engine) publishHolds(ctx context.Context) error {
	queues, err := e.schedule.queues(ctx)
	if err != nil {
		return err
	}
	shown, err := e.Store.Holds(ctx)
	if err != nil {
		return err
	}
	stale := make(map[store.Queue]call.Reason, len(shown))
	for _, hold := range shown {
		stale[hold.Queue] = hold.Reason
	}
	p := e.Policy.Current()
	var changes []store.QueueHold
	for _, queue := range queues {
		if hold, _ := e.route(queue, p.API(queue.API)); hold.Reason != stale[queue] {
			changes = append(changes, store.QueueHold{Queue: queue, Reason: hold.Reason})
		}
		delete(stale, queue)
	}
	for queue := range stale {
		changes = append(changes, store.QueueHold{Queue: queue})
	}
	return e.Store.PutHolds(ctx, changes)
}

package chains

import (
	"context"
	"errors"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/order"
)

const (
	// gatherFor lets an agent that the ledger does not yet list report in a new epoch.
	gatherFor = 1500 * time.Millisecond
	// awaitAgents is how long every ordered call waits for an agent that may have unmarked promises.
	awaitAgents = time.Minute
	// recopyEvery spaces the copies into a Redis that has no room for them.
	recopyEvery = 30 * time.Second
	marksAPage  = 10000
)

// rebuilder makes the marks of each epoch whole: first the agents mark or ship their promises, and then it copies the ledger's.
type rebuilder struct {
	*Keeper
	state    order.State
	listed   map[string]bool // the agents in the ledger, as of this epoch
	gather   bool
	missed   bool
	copyFrom time.Time
}

func (r *rebuilder) pass(ctx context.Context) error {
	state, err := r.Marks.Tend(ctx, r.state)
	if err != nil {
		return err
	}
	if state.Epoch != r.state.Epoch {
		r.listed = nil
	}
	if r.state = state; r.listed == nil {
		if err := r.expect(ctx); err != nil {
			return err
		}
		return r.pass(ctx)
	}
	if err := r.listAgents(ctx); err != nil {
		return err
	}
	r.missed = r.TakeMarksMissed() || r.missed
	switch {
	case !state.Whole && caughtUp(state, r.gather):
		if err := r.copyMarks(ctx); err != nil {
			return err
		}
		r.state, err = r.Marks.DeclareWhole(ctx, state)
		if r.state.Epoch != state.Epoch {
			r.listed = nil
		}
		return err
	case state.Whole && r.missed && time.Now().After(r.copyFrom):
		return r.copyMarks(ctx)
	}
	return nil
}

// expect tells Redis of the agents that were there before this epoch.
func (r *rebuilder) expect(ctx context.Context) error {
	agents, err := r.Ledger.MarkingAgents(ctx)
	if err != nil {
		return err
	}
	if !r.state.Whole {
		if err := r.Marks.Expect(ctx, agents); err != nil && !order.Full(err) {
			return err
		}
	}
	r.listed, r.gather = map[string]bool{}, len(agents) > 0
	for _, agent := range agents {
		r.listed[agent] = true
	}
	return nil
}

// caughtUp reports whether there is no agent left to wait for.
func caughtUp(s order.State, gather bool) bool {
	for _, agent := range s.Agents {
		if present(agent) && agent.CaughtUp != s.Epoch {
			return s.Age >= awaitAgents
		}
	}
	return !gather || s.Age >= gatherFor || s.Age < 0
}

func present(agent order.Agent) bool {
	return agent.CaughtUp != order.Gone && agent.Silence < awaitAgents
}

// listAgents keeps the ledger's list of agents, which outlasts Redis and this collector.
func (r *rebuilder) listAgents(ctx context.Context) error {
	var come, gone []string
	var errs []error
	for name, agent := range r.state.Agents {
		if present(agent) && !r.listed[name] {
			come = append(come, name)
		} else if agent.Silence > 2*lifecycle.LongestPatience {
			errs = append(errs, r.Marks.Forget(ctx, name))
		}
	}
	for name := range r.listed {
		if agent, known := r.state.Agents[name]; r.state.Whole && (!known || !present(agent)) {
			gone = append(gone, name)
		}
	}
	if err := errors.Join(r.Ledger.PutMarkingAgents(ctx, come, true), r.Ledger.PutMarkingAgents(ctx, gone, false)); err != nil {
		return err
	}
	for _, name := range come {
		r.listed[name] = true
	}
	for _, name := range gone {
		delete(r.listed, name)
	}
	return errors.Join(errs...)
}

// copyMarks leaves out what a full Redis has no room for. To wait for room would stop the very calls that make it.
func (r *rebuilder) copyMarks(ctx context.Context) error {
	for after := (order.Mark{}); ; {
		page, err := r.Ledger.InChains(ctx, after, marksAPage, r.Now())
		if err != nil {
			return err
		}
		marks := make([]order.Mark, len(page))
		for i := range page {
			marks[i] = page[i].Mark
		}
		switch err := r.Marks.Confirm(ctx, marks...); {
		case order.Full(err):
			r.Log.Warn("Redis has no room for the marks of all ordered calls, so a live call may pass a waiting one; raise its maxmemory")
			r.missed, r.copyFrom = true, time.Now().Add(recopyEvery)
			return nil
		case err != nil:
			return err
		case len(page) < marksAPage:
			r.missed = false
			return nil
		}
		after = marks[len(marks)-1]
	}
}

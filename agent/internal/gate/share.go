package gate

import (
	"time"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

// review notes whether a child has something for Redis. A partition's successes
// alone are not that: they go with its next failure, or in answer to a doubt.
func (f *family) review(c *circuit) {
	switch {
	case c.linked && c.urgent():
		f.owing[c] = struct{}{}
		signal(c.gate.kicks)
	case c.linked && (c.accuser || c.tally.failures > 0 || len(c.trials) > 0):
		f.owing[c] = struct{}{}
	default:
		delete(f.owing, c)
	}
}

// eachOwing visits the circuits of listed APIs and those of their partitions that Redis has yet to hear from.
func (g *Gate) eachOwing(visit func(*circuit)) {
	g.each(func(c *circuit) {
		if visit(c); c.family != nil {
			for child := range c.family.owing {
				visit(child)
			}
		}
	})
}

// ripe reports whether a partition's step should go in this report, which another's trouble may have prompted.
func (c *circuit) ripe() bool {
	return c.urgent() || time.Since(c.stepped) > breaker.Reread/2 || c.accuser && c.board.Clock.Now() >= c.view.Due
}

// follow takes in a board, and looks only at the partitions that changed.
func (f *family) follow(board *breaker.Board, changes breaker.Changes) {
	if changes.All {
		f.learn(board)
		for _, c := range f.children.Values() {
			f.followChild(c, board)
		}
		for partition := range board.Partitions.Of(f.parent.name) {
			f.hear(partition, board)
		}
	}
	for name := range changes.Names {
		if api, partition, _ := name.Split(); api == f.parent.name {
			f.hear(partition, board)
		}
	}
}

// hear makes a circuit for an active partition that the fleet doubts or has opened, so that it can answer.
func (f *family) hear(partition call.Partition, board *breaker.Board) {
	if c, ok := f.children.Peek(partition); ok {
		f.followChild(c, board)
	} else if _, _, active := f.census.find(partition); active != nil {
		f.child(partition, f.parent.gate.clock.Now())
	}
}

func (f *family) followChild(c *circuit, board *breaker.Board) {
	c.follow(board)
	f.review(c)
}

func (f *family) learn(board *breaker.Board) {
	for name, o := range board.Overrides {
		if api, partition, ok := name.Split(); ok && api == f.parent.name && o.Since > f.overrides[partition].Since {
			f.overrides[partition] = o
		}
	}
}

func (f *family) unlink() {
	for _, c := range f.children.Values() {
		c.unlink()
	}
	clear(f.owing)
}

package chains

import (
	"context"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
)

// Promise is a call that this agent has marked. Chains.mu guards what changes.
type Promise struct {
	order.Held
	shipped <-chan struct{} // nil until it is in the spool
	marked  bool
}

// untracked stands for the promises that are known only to be in the spool: those of an earlier run, and those past maxUnshipped.
type untracked struct {
	from    order.Serial
	shipped <-chan struct{}
}

// Join marks a call, and then has store make it durable. The mark comes first, or it could outlast a quick delivery.
func (l *Chains) Join(ctx context.Context, mark order.Mark, store func() error) error {
	l.mu.Lock()
	name := l.named()
	p := &Promise{Held: order.Held{Mark: mark, Serial: l.serial}}
	l.serial++
	l.unshipped[p.Serial] = p
	l.mu.Unlock()

	marked := l.try(ctx, func(ctx context.Context, marks *order.Marks) error { return marks.Hold(ctx, name, p.Held) })
	if err := store(); err != nil {
		l.mu.Lock()
		delete(l.unshipped, p.Serial)
		l.mu.Unlock()
		// If this fails, the next report tells the collectors that the call will not come.
		l.try(ctx, func(ctx context.Context, marks *order.Marks) error { return marks.Remove(ctx, mark) })
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	p.shipped, p.marked = l.options.Shipped(), p.marked || marked
	if last, ok := l.last.Peek(mark.Key); !ok || last.Compare(mark) < 0 {
		l.last.Add(mark.Key, p)
	}
	if len(l.unshipped) > maxUnshipped {
		delete(l.unshipped, p.Serial)
		rest := &untracked{p.Serial, p.shipped}
		if l.untracked != nil {
			rest.from = min(rest.from, l.untracked.from)
		}
		l.untracked = rest
	}
	return nil
}

// settle forgets what has been shipped. It returns the lowest serial that has not, and whether all of those are tracked.
func (l *Chains) settle() (settled order.Serial, tracked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	settled = l.serial
	for serial, p := range l.unshipped {
		if closed(p.shipped) {
			delete(l.unshipped, serial)
		} else {
			settled = min(settled, serial)
		}
	}
	if l.untracked != nil && !closed(l.untracked.shipped) {
		return min(settled, l.untracked.from), false
	}
	l.untracked = nil
	return settled, true
}

// markAgain makes the marks that Redis missed or, in a new epoch, all those that a collector could not rebuild.
func (l *Chains) markAgain(ctx context.Context, marks *order.Marks, newEpoch bool) error {
	l.mu.Lock()
	var missing []*Promise
	var held []order.Held
	for _, p := range l.unshipped {
		if newEpoch || !p.marked && p.shipped != nil {
			missing, held = append(missing, p), append(held, p.Held)
		}
	}
	for _, p := range l.last.Values() {
		if !p.marked && l.unshipped[p.Serial] == nil {
			missing, held = append(missing, p), append(held, p.Held)
		}
	}
	name := l.name
	l.mu.Unlock()

	if err := marks.Hold(ctx, name, held...); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range missing {
		p.marked = true
	}
	return nil
}

// pruneAtOnce is how many of its keys an agent asks about in a second.
const pruneAtOnce = 1024

// prune forgets the keys whose chains have emptied, which would otherwise queue calls for nothing once Redis is out of reach.
func (l *Chains) prune(ctx context.Context, marks *order.Marks) error {
	l.mu.Lock()
	var asked []*Promise
	var keys []call.Hash
	for range min(l.last.Len(), pruneAtOnce) {
		key, p, _ := l.last.GetOldest()
		if l.last.Get(key); p.marked { // which sends it to the back
			asked, keys = append(asked, p), append(keys, key)
		}
	}
	l.mu.Unlock()
	if len(keys) == 0 {
		return nil
	}
	marked, err := marks.Marked(ctx, keys)
	for i, still := range marked {
		if !still {
			l.forget(asked[i])
		}
	}
	return err
}

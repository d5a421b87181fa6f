package uplink

import (
	"context"
	"time"
)

// handover is how long a collector may be away and still be taken to be giving way to another.
const handover = 3 * time.Second

// noteLoss must come before the change that makes the collector unreachable.
func (u *Uplink) noteLoss() {
	if u.Reachable() {
		u.lost.Store(new(time.Now()))
	}
}

// AwaitReachable is Reachable, but waits out a handover. In a longer outage it answers at once.
func (u *Uplink) AwaitReachable(ctx context.Context) bool {
	for !u.Reachable() {
		if lost := u.lost.Load(); lost == nil || time.Since(*lost) > handover {
			return false
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
	return ctx.Err() == nil
}

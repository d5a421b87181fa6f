package pipeline

import (
	"bytes"
	"time"

	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	maxNewest = 4096
	// shippedWithin is how long the agent speaks for a write whose record may not have reached the collector.
	shippedWithin = time.Minute
)

// newestWrites holds the latest live write to each resource, from when it is sent. The collector
// decides what is superseded, but cannot know of a write that is under way or has only just been made.
type newestWrites struct {
	byResource *lru.Cache[call.Hash, newestWrite]
	settled    *lru.Cache[uuid.UUID, time.Time] // the failed calls whose twins have been delivered
}

type newestWrite struct {
	id     uuid.UUID
	change call.Change
	at     time.Time
	chain  call.Hash // its order key
}

func newNewestWrites() newestWrites {
	byResource, _ := lru.New[call.Hash, newestWrite](maxNewest) // fails only for a size below 1
	settled, _ := lru.New[uuid.UUID, time.Time](maxNewest)
	return newestWrites{byResource, settled}
}

// noteWrite returns what undoes it, or nil if the call sets no resource.
func (l *live) noteWrite() (withdraw func()) {
	resource, cache := l.Identity.Resource, l.pipeline.newest.byResource
	if resource.IsZero() {
		return nil
	}
	previous, _ := cache.Peek(resource)
	cache.Add(resource, newestWrite{l.ID, l.change(), time.Now(), l.OrderKey})
	return func() {
		if newest, _ := cache.Peek(resource); newest.id == l.ID {
			cache.Add(resource, previous)
		}
	}
}

// overtaken reports whether a retry would repeat or undo a live write that this agent is carrying, or just has.
func (a *attempt) overtaken(api *policy.API) bool {
	if at, ok := a.pipeline.newest.settled.Peek(a.ID); ok && time.Since(at) < shippedWithin {
		return true
	}
	newest, ok := a.pipeline.newest.byResource.Peek(a.Identity.Resource)
	if !a.OrderKey.IsZero() && newest.chain == a.OrderKey {
		return false // it went first, whatever the clocks say
	}
	return ok && api.Retry.Supersede && time.Since(newest.at) < shippedWithin && bytes.Compare(newest.id[:], a.ID[:]) > 0 &&
		newest.change.Replaces(call.Change{Method: a.request.Method, Fields: a.Identity.Fields})
}

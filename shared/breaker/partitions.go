package breaker

import (
	"maps"
	"sync"

	"github.com/outrigger-io/outrigger/shared/call"
)

// MaxShared is how many partitions' breakers Redis shows at once, over all APIs.
// Past it, each agent's own copies do the work. It also stands at the top of board.lua.
// Limit: open partitions that Redis shares, over all APIs. Past it, each agent's own copies do the work.
const MaxShared = 20_000

// Partitions is the partitions' breakers that are not closed, or are in doubt. It is too large
// to copy for each change, so it is kept current in place. A nil one is empty. It is safe for concurrent use.
type Partitions struct {
	mu    sync.RWMutex
	views map[string]map[call.Partition]View
}

// View returns a partition's breaker. A closed one has no generation.
func (p *Partitions) View(api string, partition call.Partition) View {
	if p != nil {
		p.mu.RLock()
		defer p.mu.RUnlock()
		if v, ok := p.views[api][partition]; ok {
			return v
		}
	}
	return View{State: Closed}
}

// Of returns a copy of one API's.
func (p *Partitions) Of(api string) map[call.Partition]View {
	if p == nil {
		return nil
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	return maps.Clone(p.views[api])
}

// All returns a copy of every API's.
func (p *Partitions) All() map[Name]View {
	all := map[Name]View{}
	if p == nil {
		return all
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	for api, views := range p.views {
		for partition, v := range views {
			all[PartitionName(api, partition)] = v
		}
	}
	return all
}

func (p *Partitions) apply(changes map[Name]View) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.views == nil {
		p.views = map[string]map[call.Partition]View{}
	}
	for name, v := range changes {
		switch api, partition, _ := name.Split(); {
		case v.Quiet():
			if delete(p.views[api], partition); len(p.views[api]) == 0 {
				delete(p.views, api)
			}
		case p.views[api] == nil:
			p.views[api] = map[call.Partition]View{partition: v}
		default:
			p.views[api][partition] = v
		}
	}
}

// Changes says which partitions' breakers need another look.
type Changes struct {
	Names map[Name]struct{}
	All   bool // any may have: they were read afresh, or an override changed
}

// maxChanges bounds the memory of a Conn whose changes nobody takes.
const maxChanges = 4096

func (c *Changes) add(views map[Name]View) {
	if c.All = c.All || len(c.Names)+len(views) > maxChanges; c.All {
		c.Names = nil
		return
	}
	for name := range views {
		if c.Names == nil {
			c.Names = map[Name]struct{}{}
		}
		c.Names[name] = struct{}{}
	}
}

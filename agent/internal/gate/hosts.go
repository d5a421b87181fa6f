package gate

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// maxHosts caps the breakers of unlisted hosts. The one unused for longest makes room.
const maxHosts = 1000

type hosts struct {
	mu       sync.Mutex
	circuits *simplelru.LRU[string, *circuit]
}

func (h *hosts) circuit(g *Gate, host string, api *policy.API) *circuit {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.circuits == nil {
		h.circuits, _ = simplelru.NewLRU[string, *circuit](maxHosts, nil) // fails only for a size under 1
	}
	c, ok := h.circuits.Get(host)
	if !ok {
		c = newCircuit(g, host, api, true)
		h.circuits.Add(host, c)
	}
	return c
}

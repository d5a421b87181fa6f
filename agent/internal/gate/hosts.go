package gate

import (
	"sync"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// hosts holds the breakers of unlisted hosts. The caller caps the number of names.
type hosts struct {
	mu       sync.Mutex
	circuits map[string]*circuit
}

func (h *hosts) circuit(g *Gate, host string, api *policy.API) *circuit {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.circuits == nil {
		h.circuits = map[string]*circuit{}
	}
	if h.circuits[host] == nil {
		h.circuits[host] = newCircuit(g, host, api, true)
	}
	return h.circuits[host]
}

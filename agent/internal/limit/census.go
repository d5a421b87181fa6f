package limit

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/outrigger-io/outrigger/shared/control"
)

// census is how many agents share each limit, as the collector last said. It is saved, for a restart during an outage.
type census struct {
	path string
	used sync.Map // names of the APIs that this agent has called

	mu     sync.Mutex
	agents map[string]uint32
}

// open starts from nothing if the file is missing or damaged.
func (c *census) open(dir string) {
	if dir == "" {
		return
	}
	c.path = filepath.Join(dir, "sharers-v1.json")
	if saved, err := os.ReadFile(c.path); err == nil && json.Unmarshal(saved, &c.agents) != nil {
		c.agents = nil
	}
}

func (c *census) sharers(api string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return int(max(c.agents[api], 1))
}

func (c *census) noteUse(api string) {
	if _, noted := c.used.Load(api); !noted {
		c.used.Store(api, true)
	}
}

// Used lists the limited APIs that this agent has called, in no order.
func (l *Limiter) Used() (apis []string) {
	for api := range l.census.used.Range {
		apis = append(apis, api.(string))
	}
	return apis
}

// Share takes the collector's count of the agents. A partial one can only raise what is known.
func (l *Limiter) Share(news *control.Sharers) {
	c, agents := &l.census, maps.Clone(news.GetAgents())
	c.mu.Lock()
	if news.GetPartial() {
		for api, count := range agents {
			agents[api] = max(count, c.agents[api])
		}
	}
	same := maps.Equal(agents, c.agents)
	c.agents = agents
	c.mu.Unlock()
	if same || c.path == "" {
		return
	}
	text, _ := json.Marshal(agents) // strings and numbers cannot fail
	if err := renameio.WriteFile(c.path, text, 0o600, renameio.WithTempDir(filepath.Dir(c.path))); err != nil {
		l.log.Debug("this agent's share of the limits could not be saved for a restart", "error", err)
	}
}

package fleet

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// census counts the agents among which each limit is divided when they cannot reach Redis.
type census struct {
	elsewhere []AgentInfo // other collectors' agents. Unlike the fleet's list, it outlasts an outage of Redis
	complete  bool        // Redis has been reached since the start

	agents  map[string]uint32          // by workload
	callers map[string]map[string]bool // by API, the workloads that have called it
}

// recount follows each trade of rosters.
func (f *Fleet) recount(traded bool) {
	local := f.local()
	f.mu.Lock()
	defer f.mu.Unlock()
	// Just after an outage, other collectors may not have written their rosters again.
	if c := &f.census; traded && (time.Since(f.blindUntil) >= absentAfter || len(f.elsewhere) >= len(c.elsewhere)) {
		c.elsewhere, c.complete = f.elsewhere, true
	}
	f.census.count(local)
}

func (c *census) count(local []AgentInfo) {
	c.agents, c.callers = map[string]uint32{}, map[string]map[string]bool{}
	seen := map[[2]string]bool{}
	for _, agent := range slices.Concat(local, c.elsewhere) {
		if who := [2]string{agent.Workload, agent.ID}; !seen[who] {
			seen[who] = true
			c.agents[agent.Workload]++
		}
		for _, api := range agent.LimitsUsed {
			if c.callers[api] == nil {
				c.callers[api] = map[string]bool{}
			}
			c.callers[api][agent.Workload] = true
		}
	}
}

// sharers counts the agents of this workload and of those that have called the API. Until one has, it counts all that may.
func (c *census) sharers(api *policy.API, own string) (n uint32) {
	callers := c.callers[api.Name]
	for workload, agents := range c.agents {
		if workload == own || callers[workload] || len(callers) == 0 && api.AppliesTo(workload) {
			n += agents
		}
	}
	return n
}

// passOnSharers sends the workload's counts unless the agent has them, and returns those that it then has.
func (f *Fleet) passOnSharers(stream control.Control_ConnectServer, workload string, has *control.Sharers) (*control.Sharers, error) {
	news := &control.Sharers{Agents: map[string]uint32{}}
	for _, api := range f.policy.Current().APIs {
		if api.Limit.Rate > 0 && api.KnownTo(workload) {
			f.mu.Lock()
			// A collector that has just started has yet to hear from most agents.
			news.Agents[api.Name], news.Partial = f.census.sharers(api, workload), !f.census.complete || time.Since(f.started) < absentAfter
			f.mu.Unlock()
		}
	}
	if len(news.Agents) == 0 || proto.Equal(news, has) {
		return has, nil
	}
	return news, stream.Send(&control.CollectorMessage{Message: &control.CollectorMessage_Sharers{Sharers: news}})
}

package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/shared/control"
)

const (
	rosterKey = "outrigger:v1:fleet:roster" // a hash of each collector's agents
	// absentAfter lets an agent move between collectors, and collectors hear of each other, before its workload counts as gone.
	absentAfter = 5 * time.Second
)

// AgentInfo describes a connected agent. All but Workload is the agent's own word.
type AgentInfo struct {
	ID             string            `json:"id"`
	Workload       string            `json:"workload"`
	Hostname       string            `json:"hostname"`
	Version        string            `json:"version"`
	Capabilities   []string          `json:"capabilities"`
	PolicyVersion  string            `json:"policy_version"`
	ConnectedAt    time.Time         `json:"connected_at"`
	LastSeen       time.Time         `json:"last_seen"`
	Draining       bool              `json:"draining"`
	Silent         bool              `json:"silent"`
	SpoolRecords   uint64            `json:"spool_records"`
	SpoolBytes     uint64            `json:"spool_bytes"`
	DroppedRecords uint64            `json:"dropped_records"`
	TrustFailures  map[string]uint64 `json:"trust_failures"`
	Problems       []Problem         `json:"problems"`
	Plugins        []string          `json:"plugins"` // nil if the agent does not say
	LimitsUsed     []string          `json:"limits_used,omitempty"`
}

// Problem is something that keeps one API from working on an agent.
type Problem struct {
	API       string              `json:"api"`
	Message   string              `json:"message"`
	Kind      control.ProblemKind `json:"kind"`
	CallsPass bool                `json:"calls_pass"`
}

type roster struct {
	At     time.Time   `json:"at"` // by Redis's clock
	Agents []AgentInfo `json:"agents"`
}

// Run trades rosters with the other collectors until the context ends.
func (f *Fleet) Run(ctx context.Context) error {
	return loop.Every(ctx, f.log, "share the list of agents", time.Second, f.tradeRosters)
}

// Agents returns the agents of every collector; of this one alone while Redis is down.
func (f *Fleet) Agents(context.Context) []AgentInfo {
	agents := f.local()
	f.mu.Lock()
	agents = append(agents, f.elsewhere...)
	f.mu.Unlock()
	slices.SortFunc(agents, func(a, b AgentInfo) int {
		return cmp.Or(cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.ID, b.ID), b.LastSeen.Compare(a.LastSeen))
	})
	return slices.CompactFunc(agents, func(a, b AgentInfo) bool { return a.Workload == b.Workload && a.ID == b.ID })
}

// Present reports whether the workload has, or may have, an agent on any collector.
func (f *Fleet) Present(workload string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.sessions[workload]) > 0 || time.Since(f.lastSeen[workload]) < absentAfter || time.Since(f.blindUntil) < absentAfter
}

func (f *Fleet) local() []AgentInfo {
	f.mu.Lock()
	defer f.mu.Unlock()
	var agents []AgentInfo
	for sessions := range maps.Values(f.sessions) {
		for _, s := range sessions {
			agent := AgentInfo{
				ID: s.hello.GetAgentId(), Workload: s.workload, Hostname: s.hello.GetHostname(), Version: s.hello.GetVersion(),
				PolicyVersion: s.status.GetPolicyVersion(), ConnectedAt: s.connectedAt, LastSeen: s.statusAt,
				Draining: s.status.GetDraining(), SpoolRecords: s.status.GetSpoolRecords(), SpoolBytes: s.status.GetSpoolBytes(),
				DroppedRecords: s.status.GetDroppedRecords(), TrustFailures: s.status.GetTrustFailures(), Capabilities: s.hello.GetCapabilities(),
				LimitsUsed: s.status.GetLimitsUsed(),
			}
			agent.Silent = !s.statusAt.IsZero() && time.Since(s.statusAt) > silentAfter
			for _, problem := range s.status.GetProblems() {
				agent.Problems = append(agent.Problems, Problem{
					API: problem.GetApi(), Message: problem.GetMessage(), Kind: problem.GetKind(), CallsPass: problem.GetCallsPass(),
				})
			}
			if plugins := s.status.GetPlugins(); plugins != nil {
				agent.Plugins = append([]string{}, plugins.GetNames()...)
			}
			agents = append(agents, agent)
		}
	}
	return agents
}

func (f *Fleet) tradeRosters(ctx context.Context) error {
	elsewhere, err := f.exchange(ctx)
	defer f.recount(err == nil)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.elsewhere = elsewhere
	now := time.Now()
	if err != nil {
		f.blindUntil = now // with no news, nobody counts as gone
	}
	maps.DeleteFunc(f.lastSeen, func(_ string, at time.Time) bool { return now.Sub(at) > absentAfter })
	for _, agent := range elsewhere {
		f.lastSeen[agent.Workload] = now
	}
	return err
}

func (f *Fleet) exchange(ctx context.Context) ([]AgentInfo, error) {
	now, err := f.redis.Time(ctx).Result()
	if err != nil {
		return nil, err
	}
	mine, err := json.Marshal(roster{At: now, Agents: f.local()})
	if err != nil {
		return nil, err
	}
	if err := f.redis.HSet(ctx, rosterKey, f.id, mine).Err(); err != nil {
		return nil, err
	}
	rosters, err := f.redis.HGetAll(ctx, rosterKey).Result()
	if err != nil {
		return nil, err
	}
	delete(rosters, f.id)
	var elsewhere []AgentInfo
	for collector, text := range rosters {
		var theirs roster
		if json.Unmarshal([]byte(text), &theirs) == nil && now.Sub(theirs.At) < absentAfter {
			elsewhere = append(elsewhere, theirs.Agents...)
		} else if err := f.redis.HDel(ctx, rosterKey, collector).Err(); err != nil {
			return nil, err
		}
	}
	return elsewhere, nil
}

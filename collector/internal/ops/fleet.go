package ops

import (
	"context"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/shared/version"
)

const pingTimeout = 2 * time.Second

// Agents lists the agents connected to any collector.
func (s *Service) Agents(ctx context.Context) ([]wire.Agent, error) {
	return readShared(ctx, s, func(ctx context.Context) ([]wire.Agent, error) {
		current, agents := s.o.Policy.Current(), []wire.Agent{}
		for _, a := range s.o.Fleet.Agents(ctx) {
			agent := wire.Agent{
				ID: a.ID, Workload: a.Workload, Hostname: a.Hostname, Version: a.Version,
				PolicyVersion: a.PolicyVersion, PolicyCurrent: a.PolicyVersion == current.Version(),
				ConnectedAt: a.ConnectedAt.UTC(), Draining: a.Draining, Silent: a.Silent,
				SpoolRecords: a.SpoolRecords, SpoolBytes: a.SpoolBytes, DroppedRecords: a.DroppedRecords,
				TrustFailures: a.TrustFailures, Problems: []wire.AgentProblem{},
				Capabilities: append([]string{}, a.Capabilities...), Unsupported: []wire.Unsupported{},
			}
			for _, gap := range current.Unsupported(a.Workload, a.Capabilities) {
				agent.Unsupported = append(agent.Unsupported, wire.Unsupported(gap))
			}
			if agent.TrustFailures == nil {
				agent.TrustFailures = map[string]uint64{}
			}
			for _, problem := range a.Problems {
				agent.Problems = append(agent.Problems, wire.AgentProblem{API: problem.API, Message: problem.Message})
			}
			agents = append(agents, agent)
		}
		return agents, nil
	})
}

// Status describes this collector. It answers whichever stores are down.
func (s *Service) Status(ctx context.Context) (wire.Status, error) {
	return readShared(ctx, s, func(ctx context.Context) (wire.Status, error) {
		status := wire.Status{Version: version.Version, PolicyVersion: s.o.Policy.Current().Version()}
		status.Agents, status.Dropping = s.drops.survey(s.o.Fleet.Agents(ctx), time.Now())
		status.Faults, status.TeamFiles = s.agentFaults(), s.teamFiles(ctx)
		status.Restored, status.SuspendedTokens = s.o.Restores.Latest().Held(), s.o.Auth.Suspended()
		if err := s.o.Policy.Err(); err != nil {
			status.PolicyError = err.Error()
		}
		ctx, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		var pings sync.WaitGroup
		pings.Go(func() { status.ClickHouse = s.o.DB.Ping(ctx) == nil })
		pings.Go(func() { status.Redis = s.o.Redis.Ping(ctx).Err() == nil })
		pings.Wait()
		if status.Redis && s.o.Retry.Schedule.ShortOfMemory() {
			status.Redis, status.RedisError = false, "It is at its maxmemory, and refuses or evicts keys."
		}
		return status, nil
	})
}

package model

import (
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

// BreakerScope says whose breaker changed.
type BreakerScope string

const (
	ScopeFleet BreakerScope = "fleet"
	ScopeAgent BreakerScope = "agent"

	ScopePartition      BreakerScope = "partition" // the fleet's breaker of one partition
	ScopeAgentPartition BreakerScope = "agent_partition"
)

// BreakerEvent is one transition. Storing an ID twice leaves one row.
type BreakerEvent struct {
	ID         uuid.UUID
	Time       time.Time
	API        string
	Partition  call.Partition
	Scope      BreakerScope
	From, To   breaker.State
	Reason     breaker.Reason
	Forced     bool      // a person holds the breaker in To
	Until      time.Time // the end of that hold
	Actor      string
	Observing  bool
	Workload   string // for an agent's own copy
	Agent      string
	Epoch      string // of Redis's data
	Generation int64
}

// Breaker names the breaker that changed.
func (e BreakerEvent) Breaker() breaker.Name {
	if e.Scope == ScopePartition || e.Scope == ScopeAgentPartition {
		return breaker.PartitionName(e.API, e.Partition)
	}
	return breaker.Name(e.API)
}

// OpenWindow is the period over which a breaker's open time is held to its limit.
const OpenWindow = 7 * 24 * time.Hour

// HealthEvent is one change of what the probes say of an API.
type HealthEvent struct {
	API             string
	Seq             uint64    // counts the API's changes; a repeat replaces
	Time            time.Time // set by ClickHouse
	Previous, State string
	Detail          string
}

// Pause is a person's holding or releasing of an API's retries.
type Pause struct {
	API    string
	Seq    uint64    // counts the API's pauses and resumptions; a repeat replaces
	Time   time.Time // set by ClickHouse
	Paused bool
	Actor  string
	Note   string
}

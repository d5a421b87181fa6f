package wire

import (
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Partition is one account of an API.
type Partition struct {
	Partition    call.Partition   `json:"partition" doc:"Empty for the calls that lack what partition_by selects."`
	Hold         call.Reason      `json:"hold" doc:"What all its retries wait for, apart from what holds the whole API; empty if they flow."`
	HeldUntil    *time.Time       `json:"held_until" doc:"The end of a hold that the API's own answers made."`
	Breaker      PartitionBreaker `json:"breaker"`
	Paused       bool             `json:"paused"`
	PausedBy     string           `json:"paused_by,omitempty"`
	PausedAt     *time.Time       `json:"paused_at,omitempty"`
	PauseNote    string           `json:"pause_note,omitempty"`
	Backlog      int64            `json:"backlog" doc:"Calls that are owed a retry."`
	Unauthorized int64            `json:"unauthorized" doc:"Of those, the ones that wait for fresh credentials."`
	OldestAt     *time.Time       `json:"backlog_oldest_at"`
}

// PartitionBreaker is the state of one partition's own breaker.
type PartitionBreaker struct {
	State       string     `json:"state" enum:"closed,open,half_open"`
	Since       *time.Time `json:"since"`
	Forced      bool       `json:"forced"`
	ForcedUntil *time.Time `json:"forced_until"`
}

// InTrouble reports whether there is more to say of the partition than that it is owed calls.
func (p Partition) InTrouble() bool {
	return p.Hold != "" || p.Unauthorized > 0 || p.Breaker.State != "closed" || p.Breaker.Forced
}

// PartitionSpan is a span of one partition.
type PartitionSpan struct {
	Span
	Partition call.Partition `json:"partition"`
}

// ErrBlankPartition refuses a filter that would be taken for none, where a pause takes it for the empty partition.
var ErrBlankPartition = Invalid("partition", "is blank, which would select the calls of every partition")

// PartitionFilter selects among an API's partitions.
type PartitionFilter struct {
	Partition call.Partition // empty for any
	InTrouble bool
}

// Pausing is the body of POST /apis/{name}/pause and /resume.
type Pausing struct {
	Action
	Partition *call.Partition `json:"partition,omitempty" doc:"Act on this partition alone. An empty string is the empty partition."`
}

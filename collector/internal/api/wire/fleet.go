package wire

import "time"

// Agent is a connected agent.
type Agent struct {
	ID             string            `json:"id"`
	Workload       string            `json:"workload"`
	Hostname       string            `json:"hostname"`
	Version        string            `json:"version"`
	PolicyVersion  string            `json:"policy_version"`
	PolicyCurrent  bool              `json:"policy_current"`
	ConnectedAt    time.Time         `json:"connected_at"`
	Draining       bool              `json:"draining"`
	Silent         bool              `json:"silent" doc:"It has stopped reporting, and is given no retries."`
	SpoolRecords   uint64            `json:"spool_records"`
	SpoolBytes     uint64            `json:"spool_bytes"`
	DroppedRecords uint64            `json:"dropped_records"`
	TrustFailures  map[string]uint64 `json:"trust_failures" doc:"By host, the refusals of applications that still refuse the agent's certificate."`
	Problems       []AgentProblem    `json:"problems" nullable:"false"`
	Capabilities   []string          `json:"capabilities" nullable:"false" doc:"The settings that it honours, beyond those that every agent does."`
	Unsupported    []Unsupported     `json:"unsupported" nullable:"false" doc:"The settings in its workload's policy that it cannot honour until it is upgraded."`
}

// Unsupported is a setting that an agent cannot honour.
type Unsupported struct {
	Setting string   `json:"setting" doc:"Its key in the policy, such as record.keep."`
	APIs    []string `json:"apis" nullable:"false" doc:"The entries that use it; (unlisted) stands for the settings of unlisted hosts."`
	Effect  string   `json:"effect" doc:"What the agent does instead."`
}

// AgentProblem keeps one API from working on one agent.
type AgentProblem struct {
	API     string `json:"api"`
	Message string `json:"message"`
}

// Dropping is a workload whose calls are missing from every list and figure.
type Dropping struct {
	Workload string `json:"workload"`
	Records  uint64 `json:"records" doc:"Since its agents started."`
}

// Status describes the collector that answered.
type Status struct {
	Version       string     `json:"version"`
	PolicyVersion string     `json:"policy_version"`
	TeamFiles     []TeamFile `json:"team_files,omitempty" doc:"Included files that are not in force as they stand. An owner's people see only their own."`
	PolicyError   string     `json:"policy_error,omitempty" doc:"Why the policy file was refused; the last good one is in force."`
	ClickHouse    bool       `json:"clickhouse" doc:"It answers."`
	Redis         bool       `json:"redis" doc:"It answers, and has memory to spare."`
	RedisError    string     `json:"redis_error,omitempty" doc:"What is wrong with a Redis that does answer."`

	Faults []Fault `json:"faults" nullable:"false" doc:"What is wrong on the agents."`

	Agents   int        `json:"agents" doc:"Those that are connected and reporting."`
	Dropping []Dropping `json:"dropping" nullable:"false" doc:"The workloads whose agents have lately been seen to drop records."`

	Restored        bool `json:"restored" doc:"The database was restored, and no retry is sent until an admin releases the hold."`
	SuspendedTokens int  `json:"suspended_tokens" doc:"Tokens from before a restore that nobody has reinstated or revoked."`
}

// Package policy reads the policy file, and answers which API a call belongs to.
//
// A Policy is resolved (every API holds its inherited values) and never changes
// after it is made; a reload makes a new one.
package policy

import (
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Policy is a whole policy file.
type Policy struct {
	Unlisted  *API // the settings of hosts that no API matches
	Bypass    []string
	APIs      []*API
	Alerts    []Alert
	Retention Retention
}

// API is one listed API, or the settings for unlisted hosts.
type API struct {
	Name       string
	Title      string
	Owner      string
	Match      []string
	Workloads  []string
	Inspect    bool
	Timeout    time.Duration
	Proxy      string
	TLS        TLS
	Outcomes   []OutcomeRule
	Breaker    Breaker
	Retry      Retry
	Health     Health
	Record     Record
	Transforms []Transform
}

// TLS names files on the agent's host, used towards the API.
type TLS struct {
	CAFile, CertFile, KeyFile string
}

// OutcomeRule overrides the default outcome of the replies that it matches.
type OutcomeRule struct {
	Outcome      call.Outcome
	TripsBreaker *bool // nil: by the status
}

// BreakerMode says what an open breaker does to calls.
type BreakerMode string

const (
	Enforce  BreakerMode = "enforce"
	Observe  BreakerMode = "observe"
	Disabled BreakerMode = "disabled"
)

// Breaker holds an API's thresholds.
type Breaker struct {
	Mode               BreakerMode
	FailureThreshold   int
	FailureRate        float64
	Window             time.Duration
	MinCalls           int
	Cooldown           time.Duration
	HalfOpenTrialCalls int
	AbandonedAfter     time.Duration
	MaxOpenPercent     float64
	Rationale          string
}

// RetryMode says who owns a failed call.
type RetryMode string

const (
	Manual         RetryMode = "manual"
	FailAndQueue   RetryMode = "fail_and_queue"
	AcceptAndQueue RetryMode = "accept_and_queue"
)

// Retry says which failed calls are sent again, and when.
type Retry struct {
	Mode            RetryMode
	Methods         []string
	MaxRetries      int
	MaxAge          time.Duration
	Backoff         Backoff
	Timeout         time.Duration
	Rate            float64 // a second, fleet-wide; 0 is unlimited
	Idempotency     Idempotency
	AllowDuplicates bool
	RefreshHeaders  []string
	Via             string
	MaxBody         int64
}

// Backoff spaces a call's retries.
type Backoff struct {
	Initial time.Duration
	Factor  float64
	Max     time.Duration
	Jitter  float64
}

// Idempotency names the header by which the API recognises a repeat.
type Idempotency struct {
	Header string
	TTL    time.Duration
	Add    bool
}

// Health says how the API is probed.
type Health struct {
	URL            string
	Interval       time.Duration // 0: no probes
	Timeout        time.Duration
	UnhealthyAfter int
	HealthyAfter   int
}

// Bodies says which calls keep their bodies.
type Bodies string

const (
	BodiesAll      Bodies = "all"
	BodiesFailures Bodies = "failures"
	BodiesNone     Bodies = "none"
)

// Record says what is kept of a call.
type Record struct {
	Bodies     Bodies
	MaxBody    int64
	Redact     []string
	RedactPath bool
	Seal       bool
}

// Transform is one step of an API's plugin chain.
type Transform struct {
	Plugin string
}

// AlertType names a kind of alert receiver.
type AlertType string

const (
	Webhook      AlertType = "webhook"
	Slack        AlertType = "slack"
	Email        AlertType = "email"
	Alertmanager AlertType = "alertmanager"
)

// Event names something that an owner is told of.
type Event string

const (
	RetriesPaused  Event = "retries_paused"
	RetriesResumed Event = "retries_resumed"
	BreakerOpened  Event = "breaker_opened"
	BreakerClosed  Event = "breaker_closed"
	MaxedOut       Event = "maxed_out"
	Unauthorized   Event = "unauthorized"
	BacklogOld     Event = "backlog_old"
	OpenTimeBreach Event = "open_time_breach"
)

// Alert is one receiver. No owners, or no events, means all.
type Alert struct {
	Type   AlertType
	URL    string // for email: smtp://user:password@host:port, or smtps://
	From   string // email only
	To     []string
	Owners []string
	Events []Event
}

// Retention says how long each kind of history is kept.
type Retention struct {
	Calls, Rollups, Events, Audit time.Duration
}

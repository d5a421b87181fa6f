// Package policy reads the policy file, and answers which API a call belongs to.
//
// A Policy is resolved (every API holds its inherited values) and never changes
// after it is made; a reload makes a new one.
//
// The struct tags are the one definition of the file, from which both the reader
// and the JSON Schema work: json is the key, min and max the range (no number may
// be negative), unit how a number is written, is the kind of a string, and need
// marks a required key.
package policy

import (
	"encoding/json"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Policy is a whole policy file.
type Policy struct {
	Unlisted  *API      `json:"unlisted"` // the settings of hosts that no API matches
	Bypass    []string  `json:"bypass"`
	APIs      []*API    `json:"apis"`
	Alerts    []Alert   `json:"alerts"`
	Retention Retention `json:"retention"`

	version     string
	workload    string // set by ForWorkload
	warnings    []Problem
	defaults    *API
	allDefaults []*API            // the main file's, and each team's
	files       map[string]string // by API
	byName      map[string]*API
	routes      routes
	bypass      []hostPattern
}

// API is one listed API, or the settings for unlisted hosts.
type API struct {
	// Preset comes first, since the keys are read in this order and the rest are laid over it.
	Preset Preset `json:"preset,omitempty" doc:"A vendor's settings to start from. It supplies name and match; the entry's own keys win."`

	Name        string        `json:"name" is:"name" need:"true" doc:"The lasting key: lower-case letters, digits, dot, dash."`
	Title       string        `json:"title" doc:"The name shown to people."`
	Owner       string        `json:"owner" doc:"The team that answers for this API. It routes alerts, and confines roles."`
	Match       []string      `json:"match" is:"pattern" need:"true" doc:"URL patterns, such as https://crm.example.com/v2/*. The most specific wins."`
	Workloads   []string      `json:"workloads" is:"workloads" doc:"Whom this entry applies to: names, NAMESPACE/* or *. To the rest the API is unlisted."`
	Inspect     Inspection    `json:"inspect" doc:"auto tunnels the applications that refuse the agent's certificate; true never tunnels; false always does."`
	Timeout     time.Duration `json:"timeout" doc:"The wait for a live call's response headers; 0 leaves it to the application."`
	Proxy       string        `json:"proxy" is:"proxy" doc:"An http:// or https:// proxy for its calls, retries, probes and tunnels, with user:password@ if it wants one."`
	TLS         TLS           `json:"tls" doc:"Files on the agent's host, used towards the API."`
	PartitionBy []Selector    `json:"partition_by,omitempty" is:"selector" doc:"What tells accounts apart. Each has its own breaker, limit and backlog."`
	Limit       Limit         `json:"limit" doc:"The most calls a second to each account, fleet-wide."`
	Outcomes    []OutcomeRule `json:"outcomes" doc:"The first rule whose conditions all hold decides a reply's outcome."`
	Breaker     Breaker       `json:"breaker" doc:"When calls fail fast."`
	Retry       Retry         `json:"retry" doc:"Which failed calls are sent again, and when."`
	Endpoints   []Endpoint    `json:"endpoints,omitempty" doc:"The first entry that matches names a call, and may have its own retry settings. They share the API's breaker, limit and backlog."`
	Health      Health        `json:"health" doc:"How the API is probed."`
	SLO         SLO           `json:"slo,omitzero" doc:"The availability that the API is held to."`
	Record      Record        `json:"record" doc:"What is kept of a call."`
	Transforms  []Transform   `json:"transforms" doc:"Plugins run on every attempt, in order."`

	probeURL string
	variants map[string]*API // by the name of an endpoint that has its own retry
	whole    *API            // set in a variant
}

// TLS names files on the agent's host, used towards the API.
type TLS struct {
	CAFile   string `json:"ca_file" doc:"PEM roots to trust, besides the system's."`
	CertFile string `json:"cert_file" doc:"A PEM client certificate. The application's own cannot pass through an inspected connection."`
	KeyFile  string `json:"key_file" doc:"The client certificate's PEM key."`
}

// Limit bounds the live calls and retries of one partition together.
type Limit struct {
	Rate  float64       `json:"rate" unit:"rate" doc:"Calls a second; 0 is no limit."`
	Burst int           `json:"burst" doc:"Calls that may go at once after a rest; 0 is a tenth of the rate, and at least 1."`
	Wait  time.Duration `json:"wait" max:"5m" doc:"How long a live call waits for its turn."`
}

// OutcomeRule overrides the default outcome of the replies that it matches.
type OutcomeRule struct {
	Methods      []string          `json:"methods,omitempty" is:"method" doc:"The call's method is one of these."`
	Path         string            `json:"path,omitempty" is:"path" doc:"The call's whole path; * is any text."`
	Status       []StatusRange     `json:"status" doc:"Statuses, such as 403, 5xx or 500-504."`
	Header       map[string]string `json:"header" doc:"Response headers and their values; * is any value."`
	JSON         json.RawMessage   `json:"json,omitempty" doc:"Fields that the JSON body must have, nested or as error.code. A list matches if any item does; * is any value but null."`
	BodyContains string            `json:"body_contains" doc:"Text that the body must contain."`
	ErrorCode    []string          `json:"error_code,omitempty" is:"code" doc:"The reply names one of these codes: in JSON as code, errorCode, error_code, type, __type or error, at the top or under error, errors or extensions; in XML as Code, faultcode or exceptionCode; or in an AWS header."`
	RetryAfter   time.Duration     `json:"retry_after,omitempty" doc:"The least wait before a retry, when the reply names none."`
	Outcome      call.Outcome      `json:"outcome" need:"true" doc:"transient asserts that the API did not apply the call, so it is repeated with no idempotency key."`
	// TripsBreaker is nil when the status decides.
	TripsBreaker *bool `json:"trips_breaker" doc:"Whether it counts against the breaker. By default 408 and 5xx do."`

	fields any // JSON, decoded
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
	Mode               BreakerMode   `json:"mode" doc:"observe records what the breaker would do, and refuses nothing."`
	FailureThreshold   int           `json:"failure_threshold" min:"1" doc:"Failures with no success since that open the breaker."`
	FailureRate        float64       `json:"failure_rate" min:"0.001" max:"1" unit:"share" doc:"The share of failures within the window that opens it."`
	Window             time.Duration `json:"window" min:"10ms" doc:"The period over which the failure rate is taken."`
	MinCalls           int           `json:"min_calls" min:"1" doc:"Calls in the window before the rate counts."`
	Cooldown           time.Duration `json:"cooldown" min:"1ms" doc:"How long it stays open before a trial."`
	HalfOpenTrialCalls int           `json:"half_open_trial_calls" min:"1" doc:"Calls on trial at once, fleet-wide."`
	AbandonedAfter     time.Duration `json:"abandoned_after" min:"1ms" doc:"A caller that gives up after this long with no headers counts as a failure; sooner, while the API answers nobody."`
	MaxRetryAfter      time.Duration `json:"max_retry_after" doc:"The most that the agent's own Retry-After says, since SDKs sleep on it; 0 leaves it out."`
	MaxOpenPercent     float64       `json:"max_open_percent" max:"100" unit:"percent" doc:"Open time over 7 days above this is a breach."`
	Rationale          string        `json:"rationale" doc:"Why these numbers; shown in the console."`
}

// RetryMode says who owns a failed call.
type RetryMode string

const (
	Manual         RetryMode = "manual"
	FailAndQueue   RetryMode = "fail_and_queue"
	AcceptAndQueue RetryMode = "accept_and_queue"
)

// Collapse says which repeats of a failed call are the same operation.
type Collapse string

const (
	CollapseIdentical Collapse = "identical"
	CollapseKeyed     Collapse = "keyed"
	CollapseNone      Collapse = "none"
)

// Retry says which failed calls are sent again, and when.
type Retry struct {
	Mode            RetryMode     `json:"mode" doc:"fail_and_queue shows the application the failure; accept_and_queue answers 202."`
	Methods         []string      `json:"methods" is:"method" doc:"The methods that are retried automatically."`
	MaxRetries      int           `json:"max_retries" doc:"Automatic retries of one call. Waiting and 401s use none."`
	MaxAge          time.Duration `json:"max_age" min:"1ms" doc:"How long a call is retried, from when a collector got it. It runs while the call waits."`
	Backoff         Backoff       `json:"backoff" doc:"The waits between a call's retries."`
	Timeout         time.Duration `json:"timeout" min:"1ms" doc:"The time allowed for one retry."`
	Rate            float64       `json:"rate" unit:"rate" doc:"Retries a second, fleet-wide; 0 is unlimited."`
	Idempotency     Idempotency   `json:"idempotency" doc:"How the API recognises a repeat."`
	AllowDuplicates bool          `json:"allow_duplicates" doc:"Retry writes that may have happened."`
	Collapse        Collapse      `json:"collapse" doc:"Which repeats of a failed call are one operation. By default identical; in accept_and_queue, keyed."`
	CollapseWindow  time.Duration `json:"collapse_window" min:"1ms" max:"1d" doc:"How long after the latest twin another is recognised."`
	Supersede       bool          `json:"supersede" doc:"A waiting write is dropped once a newer one has replaced all of it."`
	PartialPut      bool          `json:"partial_put" doc:"The API's PUT sets only the fields that it names, as a PATCH does."`
	OrderBy         []Selector    `json:"order_by,omitempty" is:"selector" doc:"Calls that agree on these are sent in the order in which they were made."`
	RefreshHeaders  []string      `json:"refresh_headers" is:"header" doc:"Headers for which a retry takes the newest value that its own account has sent through that agent. With many accounts, it needs partition_by."`
	Via             string        `json:"via" is:"workload" doc:"The workload that sends retries when none of the caller's agents is left."`
	MaxBody         int64         `json:"max_body" max:"16MiB" unit:"bytes" doc:"The largest request body that can be retried."`
}

// Collapsing is the rule in force. It follows what the caller was told: after a failure a
// repeat is a retry, and after a 202 it is a new write.
func (r *Retry) Collapsing() Collapse {
	switch {
	case r.Collapse != "":
		return r.Collapse
	case r.Mode == AcceptAndQueue:
		return CollapseKeyed
	}
	return CollapseIdentical
}

// Backoff spaces a call's retries.
type Backoff struct {
	Initial time.Duration `json:"initial" min:"1ms" doc:"The wait before the first retry."`
	Factor  float64       `json:"factor" min:"1" max:"100" doc:"Each wait is this many times the last."`
	Max     time.Duration `json:"max" min:"1ms" doc:"The longest wait."`
	Jitter  float64       `json:"jitter" max:"1" unit:"share" doc:"The share by which a wait varies at random."`
}

// Idempotency names the header by which the API recognises a repeat.
type Idempotency struct {
	Header string        `json:"header" is:"header" doc:"Name it only if the API honours it."`
	TTL    time.Duration `json:"ttl" min:"1ms" doc:"How long the API remembers a key."`
	Add    bool          `json:"add" doc:"Give a key to calls that have none."`
}

// Health says how the API is probed.
type Health struct {
	URL            string        `json:"url" is:"probe" doc:"A URL, or a path on the API's origin. By default GET /, where any status under 500 is healthy."`
	Path           string        `json:"path,omitempty" is:"probe_path" doc:"Without a url, the path to fetch in place of /. Any status under 500 is healthy."`
	Interval       time.Duration `json:"interval" doc:"The time between probes; 0 sends none. A live success within it stands for one."`
	Timeout        time.Duration `json:"timeout" min:"1ms" doc:"The time allowed for a probe."`
	UnhealthyAfter int           `json:"unhealthy_after" min:"1" doc:"Failed probes in a row that pause retries."`
	HealthyAfter   int           `json:"healthy_after" min:"1" doc:"Good probes in a row that resume them."`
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
	Bodies     Bodies   `json:"bodies" doc:"Which calls keep their bodies."`
	MaxBody    int64    `json:"max_body" max:"4MiB" unit:"bytes" doc:"How much of a body is kept."`
	Redact     []string `json:"redact" is:"field" doc:"Header, query, JSON, form and XML names, added to the built-in list."`
	Keep       []string `json:"keep" is:"field" doc:"Whole names taken off the built-in list. It never keeps a card number or a token of a known shape."`
	Extract    Extract  `json:"extract,omitempty" doc:"Names, each with the json:PATH or header:NAME of a value to keep from the reply, or a list of them. Inherited name by name; [] removes one."`
	RedactPath bool     `json:"redact_path" doc:"For APIs whose path is the secret."`
	Seal       bool     `json:"seal" doc:"false keeps nothing to retry from."`
}

// Phase says which half of a call a transform sees.
type Phase string

const (
	PhaseRequest  Phase = "request"
	PhaseResponse Phase = "response"
)

// Transform is one step of an API's plugin chain.
type Transform struct {
	Plugin   string          `json:"plugin" is:"name" need:"true" doc:"NAME runs outrigger-plugin-NAME from the agent's plugin directory."`
	Phase    Phase           `json:"phase" doc:"What it transforms."`
	Config   json.RawMessage `json:"config,omitempty" doc:"The plugin's own settings."`
	Optional bool            `json:"optional" doc:"Go on without this step when it fails."`
	Timeout  time.Duration   `json:"timeout" min:"1ms" max:"5m" doc:"The time allowed for this step."`
	MaxBody  int64           `json:"max_body" min:"1" max:"16MiB" unit:"bytes" doc:"The largest body that the step accepts."`
	Env      []string        `json:"env" is:"variable" doc:"The agent's environment variables that reach the plugin. It gets no others, not even PATH."`
	SHA256   string          `json:"sha256" is:"sha256" doc:"Run the plugin only if its file has this checksum."`

	HeadersOnly bool `json:"headers_only,omitempty" doc:"Show a response step no body, so that streams and replies of any size pass."`

	Line int `json:"-"` // in the file; 0 once the policy has been encoded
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
	RetriesPaused  Event = "retries_paused"   // the API turned unhealthy, a person paused it, or the database was restored
	RetriesResumed Event = "retries_resumed"  // none of those holds any longer
	BreakerOpened  Event = "breaker_opened"   // the fleet's breaker opened, or was forced open. Failed trials send nothing more
	BreakerClosed  Event = "breaker_closed"   // it closed
	MaxedOut       Event = "maxed_out"        // calls used up their retries or their age. A receiver of this also gets undelivered and unmatched
	Undelivered    Event = "undelivered"      // promised calls ended failed: rejected, unsafe to repeat or redirected
	Unmatched      Event = "unmatched"        // calls are owed, and no API in the policy matches them any more
	Unauthorized   Event = "unauthorized"     // retries drew a 401, and wait for fresh credentials
	BacklogOld     Event = "backlog_old"      // the oldest waiting call has waited an hour, or half of retry.max_age if that is less
	OpenTimeBreach Event = "open_time_breach" // the breaker's time open over 7 days passed max_open_percent
	SLOBurn        Event = "slo_burn"         // the API was down 14.4 times what its objective allows in an hour, 6 times in 6 hours, or half of either period
	SLOBreach      Event = "slo_breach"       // the API has spent its budget

	PartitionsOpened   Event = "partitions_opened"   // the breakers of partitions opened. A receiver of breaker_opened gets it too
	RetentionShortened Event = "retention_shortened" // the policy shortens a retention. Only receivers with no owners hear it

	PluginFault        Event = "plugin_fault"        // a plugin is missing, cannot start, or failed three calls in a row
	CertificateRefused Event = "certificate_refused" // an application refuses the agent's certificate
	PolicyRejected     Event = "policy_rejected"     // a collector or an agent refused the latest policy or a team's file, and keeps the last good one
	StoreDown          Event = "store_down"          // ClickHouse or Redis does not answer, or Redis is full. A webhook's "store" says which
	AgentFault         Event = "agent_fault"         // an agent cannot write its spool, or use an API's tls files
	KeyMissing         Event = "key_missing"         // a call is due, and the key ring does not open it
	FaultCleared       Event = "fault_cleared"       // one of the six faults above has been over for 10 seconds. A webhook's "ends" says which
)

// Alert is one receiver. No owners, or no events, means all.
type Alert struct {
	Type   AlertType `json:"type" need:"true" doc:"The kind of receiver."`
	URL    string    `json:"url" need:"true" doc:"Where to send. For email: smtp://user:password@host:port, with STARTTLS where offered, or smtps://."`
	From   string    `json:"from" is:"email" doc:"The sender of email."`
	To     []string  `json:"to" is:"email" doc:"The recipients of email."`
	CAFile string    `json:"ca_file" doc:"PEM roots to trust for this receiver, in a file on the collector."`
	Owners []string  `json:"owners" doc:"Only APIs of these owners; none means all."`
	Events []Event   `json:"events" doc:"Only these events; none means all."`

	OfTeam bool `json:"-"` // it is from a team's file, and hears of nothing but that owner's
}

// Retention says how long each kind of history is kept.
type Retention struct {
	Calls   time.Duration `json:"calls" min:"1d" unit:"needed" doc:"Calls that have ended."`
	Rollups time.Duration `json:"rollups" min:"1d" unit:"needed" doc:"Counts, usage and incidents."`
	Events  time.Duration `json:"events" min:"1d" unit:"needed" doc:"Breaker, health and alert history."`
	Audit   time.Duration `json:"audit" min:"1d" unit:"needed" doc:"The audit log."`
}

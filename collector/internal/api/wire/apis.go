package wire

import (
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
)

// API is a listed API or an unlisted host, as it stands now.
type API struct {
	Name         string     `json:"name"`
	Title        string     `json:"title"`
	Owner        string     `json:"owner"`
	Unlisted     bool       `json:"unlisted" doc:"It has traffic, and the policy does not list it."`
	Breaker      Breaker    `json:"breaker"`
	Health       Health     `json:"health"`
	Paused       bool       `json:"paused" doc:"Someone is holding its retries."`
	PausedBy     string     `json:"paused_by,omitempty"`
	PausedAt     *time.Time `json:"paused_at,omitempty"`
	PauseNote    string     `json:"pause_note,omitempty" doc:"Why, in the words of whoever paused it."`
	Backlog      int64      `json:"backlog" doc:"Calls that are owed a retry."`
	Undelivered  int64      `json:"undelivered" doc:"Writes that are failed, maxed_out or skipped and that nobody has dealt with, within retention."`
	OldestAt     *time.Time `json:"backlog_oldest_at"`
	DrainSeconds *float64   `json:"drain_seconds" doc:"The least time that the backlog takes once released, at retry.rate; null with no backlog or no limit."`
	Traffic      Traffic    `json:"traffic" doc:"Over the period asked for; by default the last hour."`
	Settings     *Settings  `json:"settings,omitempty" doc:"Absent for an unlisted host."`
	Partition    *Partition `json:"partition,omitempty" doc:"In the answer to an act on one partition, that partition."`

	Availability *float64 `json:"availability_percent" doc:"The share of that period in which it was in no outage; null with no calls and no outage."`
	SLO          *SLO     `json:"slo,omitempty" doc:"Absent unless the policy sets one."`

	Failing   *Failing `json:"failing" doc:"Set while its latest attempts fail, whatever the breaker and the probes say."`
	Stranded  bool     `json:"stranded" doc:"It has a backlog and has left the policy, so nothing sends those calls."`
	NoAgent   []string `json:"no_agent,omitempty" doc:"The workloads whose backlog waits for an agent to connect."`
	ListedAs  string   `json:"listed_as,omitempty" doc:"Of a host that is unlisted no longer: where its calls go now."`
	Unchanged bool     `json:"unchanged,omitempty" doc:"In the answer to a pause, a resume or an override: it was so already."`

	PausedPartitions int64 `json:"paused_partitions,omitempty" doc:"How many of its partitions have a pause of their own."`
}

// Failing describes the latest attempts of the last hour that were sent to an API.
type Failing struct {
	Failed int       `json:"failed"`
	Of     int       `json:"of"`
	Cause  string    `json:"cause" doc:"What became of the latest that failed."`
	LastAt time.Time `json:"last_at"`
}

// Breaker is the state of an API's fleet-wide breaker.
type Breaker struct {
	State           string     `json:"state" enum:"closed,open,half_open"`
	Mode            string     `json:"mode" enum:"enforce,observe,disabled"`
	Since           *time.Time `json:"since"`
	Forced          bool       `json:"forced"`
	ForcedUntil     *time.Time `json:"forced_until"`
	OpenPercent7d   float64    `json:"open_percent_7d"`
	ForcedPercent7d float64    `json:"forced_open_percent_7d" doc:"Time held open by a person. It is not part of open_percent_7d."`
	MaxOpenPercent  float64    `json:"max_open_percent"`
	Breach          bool       `json:"breach" doc:"open_percent_7d is above max_open_percent."`
}

// Health is what probes and live calls say of an API.
type Health struct {
	State    string     `json:"state" enum:"healthy,unhealthy,unknown"`
	Since    *time.Time `json:"since"`
	Detail   string     `json:"detail,omitempty" doc:"While it is unhealthy, what the latest failed probe saw."`
	OwnFault bool       `json:"own_fault,omitempty" doc:"It is unhealthy only because of a fault in Outrigger, which holds no retries."`
}

// Traffic counts the applications' own attempts, and apart from them the retries.
type Traffic struct {
	Calls       int64   `json:"calls"`
	Errors      int64   `json:"errors" doc:"Calls not delivered whole at the first attempt, for any cause."`
	APIFailures int64   `json:"api_failures" doc:"Calls that the API itself failed: those that count against its breaker."`
	FastFails   int64   `json:"fast_fails" doc:"Calls that an open breaker refused, forced or not."`
	Retries     int64   `json:"retries"`
	ErrorRate   float64 `json:"error_rate" doc:"errors / calls, from 0 to 1."`
	P50MS       float64 `json:"p50_ms"`
	P95MS       float64 `json:"p95_ms"`
	P99MS       float64 `json:"p99_ms"`
}

// Settings is the part of an API's policy that operators consult. It holds no secrets.
type Settings struct {
	Match                 []string `json:"match"`
	PartitionBy           []string `json:"partition_by,omitempty"`
	FailureThreshold      int      `json:"failure_threshold"`
	FailureRate           float64  `json:"failure_rate"`
	WindowSeconds         float64  `json:"window_seconds"`
	MinCalls              int      `json:"min_calls"`
	CooldownSeconds       float64  `json:"cooldown_seconds"`
	HalfOpenTrialCalls    int      `json:"half_open_trial_calls"`
	Rationale             string   `json:"rationale"`
	RetryMode             string   `json:"retry_mode"`
	MaxRetries            int      `json:"max_retries"`
	MaxAgeSeconds         float64  `json:"max_age_seconds"`
	RetryRate             float64  `json:"retry_rate"`
	IdempotencyHeader     string   `json:"idempotency_header"`
	HealthIntervalSeconds float64  `json:"health_interval_seconds"`
}

// Refused is the errors that neither the API's failure nor a breaker explains: mostly 4xx replies.
func (t Traffic) Refused() int64 { return max(0, t.Errors-t.APIFailures-t.FastFails) }

// Override is the body of POST /apis/{name}/breaker.
type Override struct {
	State     string          `json:"state" doc:"open, closed, or auto to hand the breaker back."`
	For       string          `json:"for,omitempty" doc:"How long to hold it, such as 1h. Default: one hour."`
	Partition *call.Partition `json:"partition,omitempty" doc:"Act on this partition alone. An empty string is the empty partition."`
	Note      string          `json:"note,omitempty"`
}

// Series is an API's traffic in equal steps, with no gaps.
type Series struct {
	StepSeconds int     `json:"step_seconds"`
	Points      []Point `json:"points" nullable:"false"`
}

// Point is the traffic of the step that starts at Time.
type Point struct {
	Time time.Time `json:"time"`
	Traffic
}

// Timeline gives the states that an API was in during a period, oldest first.
type Timeline struct {
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Breaker []Span    `json:"breaker" nullable:"false"`
	Health  []Span    `json:"health" nullable:"false"`
	Pauses  []Span    `json:"pauses" nullable:"false" doc:"paused or resumed; the detail says by whom, and why."`

	PartitionPauses []PartitionSpan `json:"partition_pauses" nullable:"false" doc:"As pauses, for those of single partitions that were made or lifted in the period."`
}

// Span is a stretch of time in one state, cut to the period.
type Span struct {
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	State  string    `json:"state"`
	Forced bool      `json:"forced,omitempty"`
	Detail string    `json:"detail,omitempty"`
}

// Host is a host that has traffic and is not in the policy.
type Host struct {
	Name      string     `json:"name"`
	Traffic   Traffic    `json:"traffic"`
	Endpoints []Endpoint `json:"endpoints" nullable:"false" doc:"Its three most called. Unopened HTTPS shows as CONNECT."`
	Snippet   string     `json:"snippet" doc:"Its entries for the policy's apis list, as GET /suggestions gives them to a viewer."`
}

// Endpoint is a method and a path, with the ids in the path shown as {id}.
type Endpoint struct {
	Method string `json:"method"`
	Path   string `json:"path"`
	Calls  int64  `json:"calls"`
}

// Report is the vendor SLA table for a period.
type Report struct {
	Since time.Time   `json:"since"`
	Until time.Time   `json:"until"`
	Items []ReportRow `json:"items" nullable:"false"`
}

// ReportRow is one API's line of a Report.
type ReportRow struct {
	API   string `json:"api"`
	Title string `json:"title"`
	Owner string `json:"owner"`
	Traffic
	Availability    *float64 `json:"availability_percent" doc:"The share of the time observed in which it was in no outage; null with no calls and no outage."`
	Success         *float64 `json:"success_percent" doc:"The share of calls delivered whole at the first attempt; null with none."`
	DownSeconds     float64  `json:"down_seconds"`
	ObservedSeconds float64  `json:"observed_seconds" doc:"The part of the period in which it was known."`
	Target          *float64 `json:"slo_percent" doc:"Its slo.availability; null with none."`
	BudgetLeft      *float64 `json:"budget_left_percent" doc:"Of the time that this lets it be down in the whole period; negative if overspent."`
	OpenPercent     float64  `json:"open_percent" doc:"Time that the breaker was open or half-open, unless a person held it so."`
	ForcedPercent   float64  `json:"forced_open_percent" doc:"Time that a person held it open."`
	MaxOpenPercent  float64  `json:"max_open_percent"`
	Breach          bool     `json:"breach" doc:"It was open for more than max_open_percent of the whole period."`
}

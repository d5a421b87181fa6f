package wire

import "time"

// Surveyed says what traffic an answer was drawn from.
type Surveyed struct {
	Since     time.Time `json:"since"`
	Until     time.Time `json:"until"`
	CallsRead int64     `json:"calls_read"`
	Sampled   bool      `json:"sampled" doc:"There were more calls than are read, so counts are estimates and a rare route may be missing."`
	Notes     []string  `json:"notes" nullable:"false" doc:"What was left out, or cannot be known."`
}

// Suggestions is policy drawn from recorded traffic.
type Suggestions struct {
	Surveyed
	Items []Suggestion `json:"items" nullable:"false" doc:"New entries, then additions to listed APIs; the busiest first."`
	YAML  string       `json:"yaml" doc:"All of it, as a valid policy file."`
}

// Suggestion is a new entry, or keys to merge into one that the policy has.
type Suggestion struct {
	Name  string `json:"name"`
	New   bool   `json:"new"`
	Calls int64  `json:"calls"`
	YAML  string `json:"yaml" doc:"Indented as under apis. Its comments give the evidence."`
}

// AboutListing says what pasting a new entry does.
const AboutListing = "A listed API gets a shared breaker and a health probe, its HTTPS is opened, and its bodies are recorded without their secrets."

// AboutQueueing explains the choice that a suggestion leaves to people.
const AboutQueueing = "Nothing here queues calls. With retry.mode fail_and_queue, Outrigger would send a failed write again by itself, " +
	"up to days later, though the application saw it fail: choose that only if the application neither repeats nor undoes such a write."

// PolicyCheck asks what a policy would do. Nothing of it is stored, logged or audited.
type PolicyCheck struct {
	Policy    string            `json:"policy" doc:"The text of the main file, or of one team's, which then takes the place of that owner's."`
	Included  map[string]string `json:"included,omitempty" doc:"The text of each file that it includes, by path."`
	Variables map[string]string `json:"variables,omitempty" doc:"What its ${NAME}s stand for. The collector's own are never used."`
	Since     string            `json:"since,omitempty" doc:"The start of the traffic to try it on; by default 7d."`
	Until     string            `json:"until,omitempty"`
}

// Impact is what a policy would change.
type Impact struct {
	Surveyed
	CurrentVersion string          `json:"current_version"`
	Version        string          `json:"version"`
	Loss           bool            `json:"loss" doc:"Some change below is a loss."`
	Traffic        []Effect        `json:"traffic" nullable:"false" doc:"For the period's calls, were they made again. Losses first."`
	Waiting        []Effect        `json:"waiting" nullable:"false" doc:"For the calls that are owed a retry now."`
	History        []HistoryChange `json:"history" nullable:"false" doc:"Each retention that would be shorter."`
}

// Effect is what a policy would do to some calls. A call may be in several.
type Effect struct {
	Kind      string   `json:"kind" doc:"listed, moved, unprotected, unknown, inspection, breaker, queueing, idempotency, order, sealing, redaction, transforms, settings, stranded or expired."`
	Loss      bool     `json:"loss"`
	From      string   `json:"from" doc:"Their API now; empty for none."`
	To        string   `json:"to" doc:"Their API then; empty for none."`
	Calls     int64    `json:"calls" doc:"0 for an API that changes and had no traffic."`
	Message   string   `json:"message" doc:"Completes a sentence that starts with the calls."`
	Workloads []string `json:"workloads" nullable:"false" doc:"Up to five."`
	Origins   []string `json:"origins" nullable:"false" doc:"Up to five."`
}

// HistoryChange is a shorter retention.
type HistoryChange struct {
	Key       string `json:"key"`
	From      string `json:"from"`
	To        string `json:"to"`
	Deleted   int64  `json:"deleted" doc:"Calls, rollup rows, events or audit entries that will be older than it once its day of notice is over."`
	Estimated bool   `json:"estimated"`
}

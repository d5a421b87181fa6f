package breaker

import (
	"time"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// Millis is a time or a span in milliseconds, which Lua holds exactly.
type Millis int64

// Duration converts a span.
func (m Millis) Duration() time.Duration { return time.Duration(m) * time.Millisecond }

// State is a breaker's position.
type State string

const (
	Closed   State = "closed"
	Open     State = "open"
	HalfOpen State = "half_open"
)

// Valid reports whether s is one of the three states.
func (s State) Valid() bool { return s == Closed || s == Open || s == HalfOpen }

// Level is the state's value in gauges: 0 closed, 1 half-open, 2 open.
func (s State) Level() int64 {
	switch s {
	case Open:
		return 2
	case HalfOpen:
		return 1
	default:
		return 0
	}
}

// Reason says why a breaker changed state. The values are stored and shown to users.
type Reason string

const (
	ReasonThreshold    Reason = "failure_threshold" // that many failures came with no success since
	ReasonRate         Reason = "failure_rate"      // that share of the window's calls failed
	ReasonCooldownOver Reason = "cooldown_over"     // the first trial was given out
	ReasonTrialsPassed Reason = "trials_passed"     // every trial succeeded
	ReasonTrialFailed  Reason = "trial_failed"      // a trial failed

	ReasonPartitionsFailing Reason = "partitions_failing" // most of the API's active partitions were failing
	ReasonForgotten         Reason = "forgotten"          // nothing had tested an open partition for an hour past its cooldown

	ReasonFleetTookOver Reason = "fleet_took_over" // an agent's own copy was reset by a change of the fleet's

	ReasonForced          Reason = "forced"           // an admin held it open or closed
	ReasonOverrideCleared Reason = "override_cleared" // an admin handed it back
	ReasonOverrideExpired Reason = "override_expired" // the override's time ran out
	ReasonRedisEmptied    Reason = "redis_emptied"    // Redis lost its data while it was open
	ReasonResync          Reason = "resync"           // it changed with no transition: a failover lost writes, or the API was removed or its breaker disabled
)

// These also stand at the top of rules.lua.
const (
	// Settle is how long a doubt must stand before the breaker opens.
	Settle Millis = 50
	// rejoinWait gives the other agents time to come back to Redis and object.
	rejoinWait Millis = 700
	// heavyTraffic is the successes in a window from which a run of failures may be chance.
	heavyTraffic = 100
	maxMarks     = 32
)

// TrialLease is how long Redis keeps a trial for an agent that has stopped renewing it.
const TrialLease Millis = 4000

// Rules are one API's thresholds.
type Rules struct {
	Threshold int     `json:"threshold"`
	Rate      float64 `json:"rate"`
	Window    Millis  `json:"window"`
	MinCalls  int     `json:"min_calls"`
	Cooldown  Millis  `json:"cooldown"`
	Trials    int     `json:"trials"`
	Lease     Millis  `json:"lease"`
	Alone     bool    `json:"alone"`  // the machine sees every result at once, so has nobody to wait for
	Parent    bool    `json:"parent"` // a run of failures stands for an agent's finding that most partitions fail
}

// RulesOf returns the rules for the fleet's copy of a breaker.
func RulesOf(b policy.Breaker) Rules {
	return Rules{
		Threshold: b.FailureThreshold,
		Rate:      b.FailureRate,
		Window:    Millis(b.Window.Milliseconds()),
		MinCalls:  b.MinCalls,
		Cooldown:  Millis(b.Cooldown.Milliseconds()),
		Trials:    max(1, b.HalfOpenTrialCalls),
		Lease:     TrialLease,
	}
}

// OfParent returns the rules for the breaker of an API whose partitions have these.
func (r Rules) OfParent() Rules {
	r.Rate, r.Parent = 0, true
	return r
}

// PartitionIdle is how long past its cooldown a partition's breaker stays open with no call to test it.
const PartitionIdle Millis = 3_600_000

// Counts is what one agent has seen since its last report.
type Counts struct {
	Successes   int    `json:"successes"`
	Failures    int    `json:"failures"`
	LastSuccess Millis `json:"last_success"` // 0: none
	Expected    Millis `json:"expected"`     // by when its steady traffic should bring another success
	Run         int    `json:"run"`          // the failures after its last success
	RunStart    Millis `json:"run_start"`
	Rejoin      bool   `json:"rejoin"` // it was out of touch: Run replaces what it reported before
}

// Result is what a call says about the API.
type Result string

const (
	Success Result = "success"
	Failure Result = "failure"
	Neutral Result = "neutral" // nothing; a trial is given out again
)

// Verdict ends a trial.
type Verdict struct {
	Trial  string `json:"trial"`
	Gen    int64  `json:"gen"`
	Result Result `json:"result"`
}

// Transition is one change of state.
type Transition struct {
	From   State  `json:"from"`
	To     State  `json:"to"`
	Reason Reason `json:"reason"`
	Gen    int64  `json:"gen"` // the generation that it starts
	At     Millis `json:"at"`
}

// View is what those who follow a breaker need of it.
type View struct {
	State State  `json:"state"`
	Gen   int64  `json:"gen"`
	Since Millis `json:"since"`
	Due   Millis `json:"due"`   // when a standing doubt opens it; 0: no doubt
	Taken int    `json:"taken"` // trials under way or passed
	Lapse Millis `json:"lapse"` // when the first trial under way runs out of lease; 0: none
}

// Quiet reports whether the breaker is closed, and not in doubt.
func (v View) Quiet() bool { return v.State == Closed && v.Due == 0 }

// TrialFree reports whether asking for a trial could succeed.
func (v View) TrialFree(r Rules, now Millis) bool {
	switch v.State {
	case Open:
		return now >= v.Since+r.Cooldown
	case HalfOpen:
		return v.Taken < r.Trials || v.Lapse == 0 || now >= v.Lapse
	default:
		return false
	}
}

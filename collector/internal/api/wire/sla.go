package wire

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// SLO is how an API stands against its objective now.
type SLO struct {
	Target        float64  `json:"target_percent"`
	WindowSeconds float64  `json:"window_seconds"`
	Availability  *float64 `json:"availability_percent" doc:"Over the window, or since the API was listed."`
	BudgetSeconds float64  `json:"budget_seconds" doc:"How long it may be down within the window."`
	DownSeconds   float64  `json:"down_seconds"`
	BudgetLeft    float64  `json:"budget_left_percent" doc:"Negative once the budget is overspent."`
	Burning       bool     `json:"burning" doc:"The budget is being spent too fast."`
}

// Incident is an outage of an API, with any that follow it within a minute.
type Incident struct {
	ID          uuid.UUID  `json:"id"`
	API         string     `json:"api"`
	Owner       string     `json:"owner"`
	StartedAt   time.Time  `json:"started_at"`
	EndedAt     *time.Time `json:"ended_at" doc:"Null while it lasts."`
	DownSeconds float64    `json:"down_seconds" doc:"The length of its outages together."`
	Cause       call.Cause `json:"cause" doc:"Of most of its failures, as in an attempt; or health_check, breaker_open or unknown."`
	Status      int        `json:"status" doc:"The status that goes with that cause, or 0."`
	Why         string     `json:"why" doc:"The cause in words."`
	Affected    int64      `json:"calls_affected" doc:"Calls that the API failed or a tripped breaker refused."`
	Saved       int64      `json:"delivered_later" doc:"Of those, the ones that a retry has delivered."`
}

// IncidentDetail is an incident with its story.
type IncidentDetail struct {
	Incident
	Waiting   int64    `json:"calls_waiting" doc:"Calls made during it that are still owed a retry."`
	Timeline  []Moment `json:"timeline" nullable:"false" doc:"Oldest first."`
	Truncated bool     `json:"truncated" doc:"More happened than the timeline holds."`
}

// Moment is one line of an incident's timeline.
type Moment struct {
	Time time.Time        `json:"time"`
	Kind model.MomentKind `json:"kind" enum:"outage,breaker,health,alert,act,delivery"`
	Text string           `json:"text"`
}

var outageCauses = map[call.Cause]string{
	model.CauseHealthCheck: "its health checks failed",
	model.CauseUnknown:     "its calls failed, and are no longer kept",
	call.CauseBreakerOpen:  "its breaker was open",
	call.CauseCutBody:      "its replies were cut off",
	call.CauseCallerLeft:   "it hung until callers gave up",
}

// DescribeOutage puts the cause of an outage in words.
func DescribeOutage(cause call.Cause, status int) string {
	return cmp.Or(outageCauses[cause], DescribeAnswer(status, cause, ""), strings.ReplaceAll(string(cause), "_", " "))
}

// Succeeded is the percentage of calls that were delivered whole at the first attempt, or nil with no calls.
func (t Traffic) Succeeded() *float64 {
	if t.Calls == 0 {
		return nil
	}
	return new(100 * float64(t.Calls-t.Errors) / float64(t.Calls))
}

// Nines writes a percentage to three places, or nothing for nil. Only all of it is shown as 100.
func Nines(percent *float64) string {
	switch {
	case percent == nil:
		return ""
	case *percent < 100:
		return fmt.Sprintf("%.3f%%", math.Min(*percent, 99.999))
	}
	return "100.000%"
}

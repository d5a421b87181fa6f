package alert

import (
	"fmt"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/health"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// retriesCondition says whether the API's retries are held by its health or by a person.
func retriesCondition(api *policy.API, status health.Status, pause model.Pause) condition {
	switch {
	case pause.Paused:
		return condition{topicRetries, levelManual, policy.RetriesPaused, fmt.Sprintf("Retries paused for %s – paused by %s.", api.Title, pause.Actor)}
	case status.State == health.Unhealthy:
		return condition{topicRetries, levelFiring, policy.RetriesPaused, fmt.Sprintf("Retries paused for %s – target system unreachable.", api.Title)}
	}
	return condition{topicRetries, levelClear, policy.RetriesResumed, fmt.Sprintf("Retries resumed for %s.", api.Title)}
}

// restoredCondition takes the place of retriesCondition while a restore holds every API's retries.
func restoredCondition(api *policy.API) condition {
	return condition{topicRetries, levelRestored, policy.RetriesPaused,
		fmt.Sprintf("Retries paused for %s – the database was restored from a backup. An admin must review what would be sent, and release it.", api.Title)}
}

// breakerCondition says whether the API's breaker is open. Half-open counts as open, so
// that a long outage is one alert and not one for each failed trial.
func breakerCondition(api *policy.API, open, forced bool) condition {
	switch {
	case !open:
		return condition{topicBreaker, levelClear, policy.BreakerClosed, fmt.Sprintf("Breaker closed for %s – calls are flowing.", api.Title)}
	case forced:
		return condition{topicBreaker, levelManual, policy.BreakerOpened, fmt.Sprintf("Breaker opened for %s – forced open by an operator.", api.Title)}
	case api.Breaker.Mode == policy.Observe:
		return condition{topicBreaker, levelFiring, policy.BreakerOpened, fmt.Sprintf("Breaker opened for %s – it only observes, so calls still go out.", api.Title)}
	}
	return condition{topicBreaker, levelFiring, policy.BreakerOpened, fmt.Sprintf("Breaker opened for %s – calls now fail fast.", api.Title)}
}

// backlogCondition says whether the oldest of count waiting calls has waited too long:
// an hour, or half of max_age if that is less, which leaves time to act.
func backlogCondition(api *policy.API, count int64, waited time.Duration) condition {
	limit := time.Hour
	if maxAge, _ := api.RetryRange(func(r *policy.Retry) time.Duration { return r.MaxAge }); maxAge > 0 {
		limit = min(limit, maxAge/2)
	}
	if count == 0 || waited < limit {
		return condition{topic: topicBacklog}
	}
	return condition{topicBacklog, levelFiring, policy.BacklogOld,
		fmt.Sprintf("Backlog growing old for %s – %s waiting, the oldest for %s.", api.Title, calls(count), short(waited))}
}

// openTimeCondition says whether the breaker has been open for more of the last 7 days than the policy allows.
func openTimeCondition(api *policy.API, percent float64) condition {
	if percent <= api.Breaker.MaxOpenPercent {
		return condition{topic: topicOpenTime}
	}
	return condition{topicOpenTime, levelFiring, policy.OpenTimeBreach,
		fmt.Sprintf("Open time breached for %s – the breaker was open %.2f%% of the last 7 days; the limit is %g%%.", api.Title, percent, api.Breaker.MaxOpenPercent)}
}

// tally words a group of calls, or of partitions, that met the same event.
func tally(api *policy.API, event policy.Event, count int64) condition {
	counted := calls(count)
	if event == policy.PartitionsOpened {
		counted = strings.Replace(counted, "call", "partition", 1)
	}
	return condition{topic: Topic(event), event: event, message: fmt.Sprintf(tallies[event], api.Title, counted)}
}

var tallies = map[policy.Event]string{
	policy.MaxedOut:     "Retries used up for %s – %s will not be sent again unless someone asks.",
	policy.Undelivered:  "Undelivered to %s – %s failed after a retry was promised, and will not be sent again unless someone asks.",
	policy.Unmatched:    "Backlog stranded for %s – %s cannot be sent until an API in the policy matches again.",
	policy.Unauthorized: "Credentials refused by %s – %s waiting for fresh ones.",

	policy.PartitionsOpened: "Accounts failing on %s – the breaker opened for %s. The API's page lists those still open.",
}

func calls(n int64) string {
	if n == 1 {
		return "1 call"
	}
	return fmt.Sprintf("%d calls", n)
}

func short(d time.Duration) string {
	if d < time.Minute {
		return d.Round(time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}

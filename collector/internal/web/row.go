package web

import "github.com/outrigger-io/outrigger/collector/internal/api/wire"

// apiRow is an API with what the console makes of it.
type apiRow struct {
	wire.API
	Period period
	Spark  chart
}

// Link is one of the API's own paths, with the period.
func (a apiRow) Link(below string) string { return a.Period.Link(apiPath(a.Name) + below) }

// Down means that calls or probes are failing now.
func (a apiRow) Down() bool { return a.Stopped() || a.Failing != nil }

// Stopped means that the breaker or the probes have noticed.
func (a apiRow) Stopped() bool { return a.Breaker.State != "closed" || a.Health.State == "unhealthy" }

// Manual means that none of its failures is queued.
func (a apiRow) Manual() bool { return a.Settings != nil && a.Settings.RetryMode == "manual" }

// Held means that its backlog is not being worked off.
func (a apiRow) Held() bool {
	return a.Paused || a.Stranded || len(a.NoAgent) > 0 || a.Health.State == "unhealthy" && !a.Health.OwnFault ||
		a.Breaker.State != "closed" && (a.Breaker.Mode == "enforce" || a.Breaker.Forced)
}

// Trouble completes a sentence that starts with its title. It is empty if the API needs no attention.
func (a apiRow) Trouble() string {
	switch {
	case a.Stranded:
		return "has left the policy, and its calls are stranded"
	case a.Breaker.Forced && a.Breaker.State != "closed":
		return "is switched off"
	case a.Stopped():
		return "is down"
	case a.Failing != nil:
		return "is failing"
	case a.Paused:
		return "is paused"
	case len(a.NoAgent) > 0:
		return "has calls that no agent can send"
	case a.PausedPartitions > 0:
		return "is paused in part"
	}
	return ""
}

func (a apiRow) urgency() int {
	switch {
	case a.Down():
		return 3
	case a.Trouble() != "":
		return 2
	case a.Breaker.Breach || a.Backlog > 0 || a.SLO != nil && a.SLO.Burning:
		return 1
	}
	return 0
}

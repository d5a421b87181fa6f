package model

import (
	"time"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// Uptime is how an API spent a period.
type Uptime struct{ ObservedSeconds, DownSeconds float64 }

// Percent is its availability, or nil if it was not observed.
func (u Uptime) Percent() *float64 {
	if u.ObservedSeconds == 0 {
		return nil
	}
	return new(100 * (1 - u.DownSeconds/u.ObservedSeconds))
}

// BudgetLeft is the percentage that is unspent of the budget for a period, and is negative once that is
// overspent. The budget is that of the whole period, however little of it was observed.
func (u Uptime) BudgetLeft(slo policy.SLO, period time.Duration) float64 {
	if u.DownSeconds == 0 {
		return 100
	}
	return 100 * (1 - u.DownSeconds/max(slo.Budget(period).Round(time.Millisecond), time.Millisecond).Seconds())
}

// burnLimits are how many times faster than the objective allows a budget may be spent, and for how long.
// Of a 30-day budget they come to 2% and 5%.
var burnLimits = []struct {
	within time.Duration
	pace   float64
}{{time.Hour, 14.4}, {6 * time.Hour, 6}}

// Attainment is how an API does against its objective now.
type Attainment struct {
	policy.SLO
	Latest map[time.Duration]Uptime // for each of Windows, up to now
}

// Windows are the lengths of time that it is judged over.
func (s Attainment) Windows() []time.Duration {
	return []time.Duration{s.Period(), burnLimits[0].within, burnLimits[1].within}
}

// Uptime is that of the objective's window.
func (s Attainment) Uptime() Uptime { return s.Latest[s.Period()] }

// BudgetLeft is that of the objective's window.
func (s Attainment) BudgetLeft() float64 { return s.Uptime().BudgetLeft(s.SLO, s.Period()) }

// Burning returns the shortest recent time in which too much of the budget was spent, or 0.
func (s Attainment) Burning() time.Duration {
	for _, limit := range burnLimits {
		// A loose objective would otherwise allow more than all of the time.
		allowed := min(limit.pace*s.Budget(limit.within).Seconds(), limit.within.Seconds()/2)
		if s.Latest[limit.within].DownSeconds > allowed {
			return limit.within
		}
	}
	return 0
}

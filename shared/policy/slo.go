package policy

import (
	"cmp"
	"time"
)

// SLO is the availability that an API is held to.
type SLO struct {
	Availability float64       `json:"availability" max:"99.9999" unit:"percent" doc:"The share of the time that the API should be up, such as 99.9; 0 sets no objective."`
	Window       time.Duration `json:"window,omitempty" min:"1d" max:"366d" unit:"needed" doc:"The time, up to now, that the budget covers. By default 30d."`
}

// Period is the window in force.
func (s SLO) Period() time.Duration { return cmp.Or(s.Window, 30*day) }

// Budget is how long the API may be down in a period.
func (s SLO) Budget(period time.Duration) time.Duration {
	return time.Duration(float64(period) * (100 - s.Availability) / 100)
}

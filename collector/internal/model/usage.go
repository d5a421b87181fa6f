package model

import "time"

// Other stands in a rollup for the values that were too many to keep apart.
const Other = "(other)"

// DimensionKind is a sort of thing that calls can be grouped by.
type DimensionKind string

const (
	ByAPI      DimensionKind = "api"
	ByOwner    DimensionKind = "owner"
	ByWorkload DimensionKind = "workload"
	ByMethod   DimensionKind = "method"
	ByEndpoint DimensionKind = "endpoint"
	ByLabel    DimensionKind = "label"
	ByField    DimensionKind = "field"
)

// Dimension is one thing that calls can be grouped by.
type Dimension struct {
	Kind DimensionKind
	Name string // of a label or a field
}

// Usage is what some attempts add up to.
type Usage struct {
	Calls, Succeeded, APIFailures uint64 // live attempts
	Retries                       uint64
	Timed                         uint64 // live attempts that drew a reply, whose times follow
	DurationUS, FirstByteUS       uint64
	Totals                        map[string]float64 // of the fields that are numbers
}

// Attempts counts live attempts and retries.
func (u *Usage) Attempts() uint64 { return u.Calls + u.Retries }

// Add keeps no reference to the other.
func (u *Usage) Add(other *Usage) {
	u.Calls, u.Succeeded, u.APIFailures = u.Calls+other.Calls, u.Succeeded+other.Succeeded, u.APIFailures+other.APIFailures
	u.Retries, u.Timed = u.Retries+other.Retries, u.Timed+other.Timed
	u.DurationUS, u.FirstByteUS = u.DurationUS+other.DurationUS, u.FirstByteUS+other.FirstByteUS
	for name, amount := range other.Totals {
		if u.Totals == nil {
			u.Totals = map[string]float64{}
		}
		u.Totals[name] += amount
	}
}

// UsageQuery selects attempts, and says how to group them.
type UsageQuery struct {
	Scope                                  *Scope
	By                                     []Dimension
	API, Owner, Workload, Method, Endpoint string
	Labels                                 map[string]string // an empty value selects calls without that label
	Since, Until                           time.Time         // whole minutes if ByMinute, and otherwise whole hours
	ByMinute                               bool
	Limit                                  int
}

// UsageGroup has a value for each dimension of its query.
type UsageGroup struct {
	Values []string
	Usage
}

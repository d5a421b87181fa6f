package model

import (
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Traffic counts the applications' own attempts, and apart from them the retries.
type Traffic struct {
	Calls       int64
	Errors      int64 // not delivered at the first attempt
	APIFailures int64
	FastFails   int64
	Retries     int64
	ErrorRate   float64
	P50MS       float64
	P95MS       float64
	P99MS       float64
}

// APITraffic is the traffic of one API or unlisted host.
type APITraffic struct {
	API      string
	Owner    string // the latest in the period
	Unlisted bool
	Traffic
}

// Sent is what became of one attempt that was let through to an API.
type Sent struct {
	At         time.Time
	Method     string
	Status     int
	Outcome    call.Outcome
	Cause      call.Cause
	Error      string
	APIFailure bool
}

// APIPoint is one step of one API's traffic.
type APIPoint struct {
	API  string
	Time time.Time
	Traffic
}

// APIEndpoint is one of an API's endpoints.
type APIEndpoint struct {
	API          string
	SampleURL    string
	Method, Path string
	Calls        int64
}

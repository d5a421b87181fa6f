package model

import (
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// UndeliveredGroup is the writes that wait for a person and share an API, a reason, a status, a method and an endpoint.
type UndeliveredGroup struct {
	API, Method      string
	Reason           call.Reason
	Status           uint16
	Count, Retryable int64
	Sample           uuid.UUID // the oldest, whose record has the endpoint
	SampleWorkload   string
	Oldest, Newest   time.Time
}

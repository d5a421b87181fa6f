package ingest

import (
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	// limitLead is how long before a limit has room its retries are sent again. They wait out the rest in their agents.
	limitLead = time.Second
	// longestLimitHold lets a backlog find out soon that its limit was raised.
	longestLimitHold = 30 * time.Second
)

func foundNoRoom(row *model.Row) bool { return row.Declined && row.Cause == call.CauseRateLimited }

// limitHold is how long the retries of an account would only be turned back by its limit, as this one was.
func limitHold(row *model.Row, now time.Time) time.Duration {
	if !foundNoRoom(row) || age(row, now) > freshFor {
		return 0
	}
	return min(row.RetryAfter-limitLead, longestLimitHold)
}

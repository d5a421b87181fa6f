package ingest

import (
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
)

// longestDecline caps the wait after an agent's own gate refused an errand, since another agent may accept it.
const longestDecline = 3 * time.Second

// longestRetryAfter keeps a hostile header within the range of a stored time.
const longestRetryAfter = 10 * 365 * 24 * time.Hour

// promise is the origin of a call whose application was told that Outrigger owns its delivery.
func promise(row *model.Row, now time.Time) model.Origin {
	return model.Origin{
		Stamp: model.Stamp{Key: model.Key{ID: row.ID, Workload: row.Workload}, At: now}, Verdict: verdict(row, now),
		API: row.API, Partition: row.Partition, Method: row.Method, Size: uint64(max(row.Request.Size, 0)), Keyed: row.Keyed, Promised: true,
		OrderKey: row.OrderKey, Place: row.Place, Endpoint: row.Endpoint, Labels: row.Labels,
	}
}

// answer is what a row says of its claim.
func answer(row *model.Row, claim model.Claim, now time.Time) model.Fact {
	if row.Declined {
		return lifecycle.Release(claim, row.Cause, now, min(row.RetryAfter, longestDecline))
	}
	return model.Result{Stamp: model.Stamp{Key: claim.Key, At: now}, Verdict: verdict(row, now), ClaimID: claim.ClaimID, Credentials: row.Credentials}
}

func verdict(row *model.Row, now time.Time) model.Verdict {
	return model.Verdict{Outcome: row.Outcome, Cause: row.Cause, Status: uint16(row.Status), NotBefore: notBefore(row, now)}
}

// notBefore honours the API's Retry-After. The breaker's own is left to the queue's gate, which may open sooner.
func notBefore(row *model.Row, now time.Time) time.Time {
	if row.Status == 0 || row.RetryAfter <= 0 {
		return time.Time{}
	}
	return now.Add(min(row.RetryAfter, longestRetryAfter))
}

package ingest

import (
	"net/http"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// freshFor is how old an attempt may be and still speak for its API now. It allows for an agent's clock.
const freshFor = time.Minute

// news is what a batch of attempts says of the pace that each partition can take.
type news map[model.Account]schedule.News

// land notes the end of a claim's flight.
func (n news) land(row *model.Row, h *lifecycle.History, claim model.Claim, api *policy.API, now time.Time) {
	account := h.Line().Account()
	of := n[account]
	repeatable := api != nil && h.Repeatable(api, now)
	of.Landings = append(of.Landings, schedule.Landing{ClaimID: claim.ClaimID, Sign: signOf(row, repeatable), Age: now.Sub(claim.At)})
	of.Limited = max(of.Limited, limitHold(row, now))
	n[account] = of
}

// hold notes an API's own Retry-After or exhausted quota, less what of it passed while the record waited in a spool.
func (n news) hold(row *model.Row, now time.Time) {
	until := notBefore(row, now)
	if until.IsZero() || row.Unlisted {
		return
	}
	if wait := until.Sub(now) - max(age(row, now)-freshFor, 0); wait > 0 {
		of := n[accountOf(row)]
		of.RetryAfter = max(of.RetryAfter, wait)
		n[accountOf(row)] = of
	}
}

func accountOf(row *model.Row) model.Account {
	return model.Account{API: row.API, Partition: row.Partition}
}

func signOf(row *model.Row, repeatable bool) schedule.Sign {
	// Any other status for an unknown outcome is a gateway's, whose backend did not answer.
	hung := row.Status != http.StatusInternalServerError
	switch {
	case foundNoRoom(row): // too many are waiting for the limit
		return schedule.Refused
	case row.Declined:
		return schedule.Unsent
	case row.Outcome == call.NotSent || row.Outcome == call.Transient:
		return schedule.Refused
	case row.Outcome != call.Unknown:
		return schedule.Answered
	case hung && !repeatable:
		return schedule.Stranded
	case hung || !repeatable:
		return schedule.Doubtful
	}
	return schedule.Refused
}

// tookWrite reports whether a live attempt shows that a listed API takes writes now.
func tookWrite(row *model.Row, now time.Time) bool {
	switch row.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		return row.Outcome == call.Delivered && !row.Unlisted && age(row, now) < freshFor
	}
	return false
}

func age(row *model.Row, now time.Time) time.Duration { return now.Sub(row.Start.Add(row.Duration)) }

package lifecycle

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Claim is a new claim on the call's next attempt.
func (h *History) Claim(sender string, now, expires time.Time) model.Claim {
	return model.Claim{
		Stamp: h.stamp(now), ClaimID: uuid.New(), Round: h.Round, Attempt: uint32(len(h.Retries)) + 1,
		Sender: sender, Automatic: !h.Pending, Expires: expires,
	}
}

// MaySend reports whether the claim is the one live claim among the facts read back
// after it was stored, and the call would be sent as it was claimed if the claim were not there.
func MaySend(claim model.Claim, facts []model.Fact, p *policy.Policy, now time.Time) bool {
	h, ok := Fold(facts)
	if !ok || !h.Open() || len(h.Live) != 1 || h.Live[0].ClaimID != claim.ClaimID {
		return false
	}
	h, _ = Fold(slices.DeleteFunc(slices.Clone(facts), func(f model.Fact) bool {
		other, ok := f.(model.Claim)
		return ok && other.ClaimID == claim.ClaimID
	}))
	asClaimed := h.Round == claim.Round && len(h.Retries)+1 == int(claim.Attempt) && h.Pending != claim.Automatic
	return h.Open() && asClaimed && Decide(&h, p, now).Send
}

// Release says that a claim sent nothing. The random part of the wait parts two collectors that stood down together.
func Release(claim model.Claim, cause call.Cause, now time.Time, wait time.Duration) model.Release {
	wait = max(wait, 0) + 100*time.Millisecond + rand.N(400*time.Millisecond)
	return model.Release{Stamp: model.Stamp{Key: claim.Key, At: now}, ClaimID: claim.ClaimID, Cause: cause, NotBefore: now.Add(wait)}
}

// Attribute fills in what a retry's row takes from its claim rather than from the agent.
func (h *History) Attribute(row *model.Row, claim model.Claim, p *policy.Policy) {
	row.API, row.Workload, row.Attempt, row.RequestID = h.Origin.API, h.Origin.Workload, claim.Attempt, h.askBehind(claim)
	row.Partition, row.Endpoint, row.Labels = h.Origin.Partition, h.Origin.Endpoint, h.Origin.Labels
	// An edit can take away what made a field a secret to its agent. The copy's first record has the body.
	if h.Origin.Cause == call.CauseEdited {
		row.Request.Body, row.Request.Truncated = nil, false
	}
	if api := p.API(row.API); api != nil {
		row.Owner = api.Owner
	}
}

// PresumedRow stands for the attempt of a claim whose agent went silent.
func (h *History) PresumedRow(claim model.Claim, evidence model.Evidence, p *policy.Policy) model.Row {
	row := model.Row{Evidence: evidence, Record: call.Record{
		Kind: call.KindRetry, ID: claim.ID, ErrandID: claim.ClaimID, Start: claim.At, Method: h.Origin.Method,
		Outcome: call.Unknown, Cause: call.CauseAgentLost, Error: "the agent did not report this attempt in time",
	}}
	h.Attribute(&row, claim, p)
	return row
}

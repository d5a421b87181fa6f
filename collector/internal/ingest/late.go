package ingest

import (
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// lateFor returns a copy of a delivery for each act whose result it may have made untrue, with that act as its RequestID.
func lateFor(row *model.Row, claim model.Claim, facts []model.Fact, now time.Time) (late []model.Row) {
	if row.Outcome != call.Delivered {
		return nil
	}
	if row.RequestID != uuid.Nil && now.After(claim.Expires) {
		late = append(late, *row)
	}
	for _, fact := range facts {
		if cancel, ok := fact.(model.Cancel); ok && cancel.Round >= claim.Round {
			late = append(late, *row)
			late[len(late)-1].RequestID = cancel.AuditID
		}
	}
	return late
}

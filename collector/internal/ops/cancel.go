package ops

import (
	"context"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// Cancel gives up a call that is owed a retry, or dismisses one that has ended undelivered.
func (s *Service) Cancel(ctx context.Context, id uuid.UUID, action wire.Action) (wire.Acted, error) {
	entry, warning := model.AuditEntry{Action: model.ActionCancel, Note: action.Note}, ""
	acted, err := s.actOnCall(ctx, id, entry, func(ctx context.Context, e *model.AuditEntry) error {
		if err := s.o.Retry.Cancel(ctx, id, e.ID); err != nil {
			return err
		}
		// Read after the cancel, so that no attempt can begin unseen.
		histories, err := s.o.Retry.Histories(ctx, []uuid.UUID{id})
		s.logFault(err)
		for _, h := range histories {
			if h.Delivered() {
				warning = model.CancelTooLate
			} else if h.InFlight(s.o.Retry.Now()) {
				warning = wire.MayBeTooLate
			}
		}
		e.Detail = warning
		return nil
	})
	acted.Warning = warning
	return acted, err
}

package bulk

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/edit"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
)

// kind is what one bulk action does to its calls. The list, the window, stopping and resuming are the same for all.
type kind interface {
	// judge returns why begin would refuse each call, or nil, and changes nothing.
	judge(ctx context.Context, ids []uuid.UUID, allowDuplicate bool) (map[uuid.UUID]error, error)
	// begin acts on the calls, and returns the same map. After a crash it is given them again, and must not act twice.
	begin(ctx context.Context, calls []model.BulkCall) (map[uuid.UUID]error, error)
	// takeBack undoes what can be undone of begin, and returns the calls that begin had reached.
	takeBack(ctx context.Context, matched, queued []model.BulkCall) ([]model.BulkCall, error)
	// conclude sets the result of a begun call that has no attempt on its way, or leaves it queued.
	conclude(c *model.BulkCall, h *lifecycle.History)
	// sum words the counts for the audit log, and undone the calls that a stop spared.
	sum(n model.BulkCounts) (model.AuditResult, string)
	undone() string
	// sends reports whether its calls wait for the scheduler.
	sends() bool
}

// action is what each kind is made from.
type action struct {
	*retry.Engine
	model.Bulk
}

var kinds = map[model.BulkKind]func(action) kind{
	model.KindRetry:  func(a action) kind { return retrying{a} },
	model.KindCancel: func(a action) kind { return cancelling{a} },
}

func (s *Service) kindOf(b model.Bulk) kind {
	if b.Edited {
		return fixing{retrying{action{s.Engine, b}}}
	}
	return kinds[b.Kind](action{s.Engine, b})
}

var refusals = []struct {
	err    error
	result model.BulkResult
	reason call.Reason
}{
	{nil, model.BulkQueued, ""},
	{lifecycle.ErrUnsafe, model.BulkUnsafe, call.ReasonUnsafe},
	{lifecycle.ErrNotSealed, model.BulkNotSealed, call.ReasonNotSealed},
	{lifecycle.ErrUnmatched, model.BulkNotSealed, call.ReasonUnlisted},
	{lifecycle.ErrSuperseded, model.BulkSkipped, call.ReasonSuperseded},
	{lifecycle.ErrDuplicate, model.BulkSkipped, call.ReasonDuplicate},
	{lifecycle.ErrEdited, model.BulkSkipped, call.ReasonEdited},
	{edit.ErrNotEditable, model.BulkSkipped, "not_editable"},
	{lifecycle.ErrCancelled, model.BulkSkipped, call.ReasonCancelled},
}

func resultOf(refusal error) (model.BulkResult, call.Reason) {
	for _, known := range refusals {
		if errors.Is(refusal, known.err) {
			return known.result, known.reason
		}
	}
	return model.BulkSkipped, ""
}

package model

import (
	"fmt"
)

// ActionOf is the audited act that starts a bulk action of each kind.
var ActionOf = map[BulkKind]AuditAction{KindRetry: ActionBulkRetry, KindCancel: ActionBulkCancel}

// CancelTooLate is the detail of a cancel whose call was delivered all the same.
const CancelTooLate = "Too late: an attempt that was already on its way delivered the call."

// Narrow turns the entry of a bulk action into what that action did to this one call.
func (c BulkCall) Narrow(e *AuditEntry) {
	answer := ""
	if c.Status != 0 {
		answer = fmt.Sprintf(", status %d", c.Status)
	}
	switch {
	case c.Result == BulkDelivered && e.Action == ActionBulkCancel:
		e.Result, e.Detail = ResultOK, CancelTooLate
	case c.Result == BulkDelivered:
		e.Result, e.Detail = ResultDelivered, "This call was delivered"+answer+"."
	case c.Result == BulkFailed:
		e.Result, e.Detail = ResultFailed, "This call was not delivered"+answer+"."
	case c.Result == BulkCancelled:
		e.Result, e.Detail = ResultOK, "This call was cancelled."
	case c.Result == BulkWithdrawn:
		e.Result, e.Detail = ResultStopped, "This call was not sent."
	case c.Result == BulkDropped:
		e.Result, e.Detail = ResultRefused, fmt.Sprintf("This call was not sent (%s).", c.Reason)
	default:
		e.Result, e.Detail = ResultPending, ""
	}
}

package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/shared/call"
)

func writePreview(w io.Writer, b wire.Bulk) {
	about, verb := "", "sent"
	if b.Estimated {
		about = "about "
	}
	if b.Cancels() {
		verb = "cancelled"
	}
	fmt.Fprintf(w, "%d matched; %s%d would be %s.\n", b.Matched, about, b.Queued, verb)
	for _, fix := range b.Fixes {
		writeFix(w, fix)
	}
	writeSkipped(w, b)
	switch {
	case b.Cancels() && b.Filter.AdmitsState(call.Retrying):
		fmt.Fprintln(w, "A cancel may be too late for a call whose attempt is already on its way.")
	case b.Cancels():
		fmt.Fprintln(w, "Calls that are still being retried are left out; --state retrying gives those up.")
	}
}

func writeBulk(w io.Writer, b wire.Bulk) {
	fmt.Fprintf(w, "Bulk %s %s is %s: %d matched, ", plain(string(b.Kind)), b.ID, plain(string(b.State)), b.Matched)
	left := "unsent"
	if b.Cancels() {
		left = "not cancelled"
		fmt.Fprintf(w, "%d cancelled, %d delivered all the same, %d skipped.\n", b.Cancelled, b.Delivered, b.Skipped)
	} else {
		fmt.Fprintf(w, "%d delivered, %d failed, %d skipped.\n", b.Delivered, b.Failed, b.Skipped)
	}
	if b.State == wire.BulkStopped {
		fmt.Fprintf(w, "Stopped by %s, with %d %s. %s\n", plain(cmp.Or(b.StoppedBy, "someone")), b.Unsent, left, b.Outlook())
	}
	writeSkipped(w, b)
}

func writeSkipped(w io.Writer, b wire.Bulk) {
	switch {
	case b.Unsafe > 0 && b.AllowDuplicate:
		fmt.Fprintf(w, "%d skipped because they became unsafe to repeat after they were listed.\n", b.Unsafe)
	case b.Unsafe > 0:
		fmt.Fprintf(w, "%d skipped because the API may already have applied them; --allow-duplicate includes them.\n", b.Unsafe)
	}
	if b.NotSealed > 0 {
		fmt.Fprintf(w, "%d skipped because no copy of the request was kept, or no API matches it now.\n", b.NotSealed)
	}
	switch others := b.Skipped - b.Unsafe - b.NotSealed; {
	case others > 0 && b.Cancels():
		fmt.Fprintf(w, "%d skipped as already delivered, cancelled or retried.\n", others)
	case others > 0:
		fmt.Fprintf(w, "%d skipped as twins of other calls, superseded, or already dealt with.\n", others)
	}
}

func writeBulkCalls(w io.Writer, calls []wire.BulkCall) {
	t := newTable(w, "ID", "API", "RESULT", "STATUS", "REASON", "STATE NOW")
	for _, c := range calls {
		t.row(c.ID, c.API, c.Result, httpStatus(c.Status), c.Reason, c.State)
	}
	t.flush()
}

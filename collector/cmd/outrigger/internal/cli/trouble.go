package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// notesOn says what a row of the table of APIs has no room for.
func notesOn(a wire.API) (notes []string) {
	if f := a.Failing; f != nil {
		notes = append(notes, fmt.Sprintf("%d of the last %d attempts failed; at %s %s", f.Failed, f.Of, clock(f.LastAt), f.Cause))
	}
	unhealthy := a.Health.State == "unhealthy"
	if unhealthy && !a.Health.OwnFault {
		notes = append(notes, "health checks are failing: "+a.Health.Detail)
	}
	if down := unhealthy || a.Failing != nil || a.Breaker.State != "closed"; down && a.Settings != nil && a.Settings.RetryMode == "manual" {
		notes = append(notes, "its retry.mode is manual, so no failed write is queued, and each needs a person")
	}
	if a.Stranded {
		notes = append(notes, fmt.Sprintf("no API in the policy matches its waiting calls; list their address again, or run `outrigger cancel --api %s --state retrying`", a.Name))
	}
	if len(a.NoAgent) > 0 {
		notes = append(notes, "its backlog waits for an agent of "+strings.Join(a.NoAgent, ", "))
	}
	if a.Paused {
		notes = append(notes, pauseOf(a.PausedBy, a.PausedAt, a.PauseNote))
	}
	if n := a.PausedPartitions; n > 0 {
		notes = append(notes, fmt.Sprintf("partitions are paused (%d); see `outrigger partitions %s --trouble`", n, a.Name))
	}
	return notes
}

func pauseOf(by string, at *time.Time, note string) string {
	text := fmt.Sprintf("paused by %s at %s", by, optionalClock(at))
	if note != "" {
		text += fmt.Sprintf(" with the note “%s”", note)
	}
	return text
}

// openTime gives the share of time that counts against the limit, and beside it the share that does not.
func openTime(open, forced float64) string {
	if forced == 0 {
		return percent(open)
	}
	return percent(open) + " (+" + percent(forced) + " forced)"
}

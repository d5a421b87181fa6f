package archive

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/store"
)

//go:embed sql/expired_calls.sql
var expiredCallsSQL string

// RetainCalls removes the calls that ended before the cutoff. A call that ends while
// this runs is thus spared in every table; its record alone would look undelivered.
func (a *Archive) RetainCalls(ctx context.Context, cutoff time.Time) error {
	// A mutation keeps its text, so it can hold neither parameters nor an unqualified table.
	expired := strings.NewReplacer(
		"$cutoff", fmt.Sprintf("fromUnixTimestamp64Milli(toInt64(%d))", cutoff.UnixMilli()),
		"$database.", a.db.Qualified(""),
	).Replace(expiredCallsSQL)
	if err := a.db.DeleteWhere(ctx, "undelivered", expired); err != nil {
		return err
	}
	if err := a.retainUsage(ctx, store.UsageByMinute, cutoff); err != nil {
		return err
	}
	// call_states goes last, since it says which calls to spare.
	for _, table := range []string{"records", "facts", "call_states"} {
		if err := a.db.DropOrDeleteWhere(ctx, table, expired); err != nil {
			return err
		}
	}
	return nil
}

// RetainRollups removes the per-minute counts of the days before the cutoff's. Going
// by days has a month's partition rewritten once a day, and not at every pass.
func (a *Archive) RetainRollups(ctx context.Context, cutoff time.Time) error {
	if err := errors.Join(a.retainUsage(ctx, store.UsageByMinute, cutoff), a.retainUsage(ctx, store.UsageByHour, cutoff),
		a.retainUsage(ctx, store.UsageByDay, cutoff)); err != nil {
		return err
	}
	return a.db.DeleteWhere(ctx, "rollups", fmt.Sprintf("minute < toDateTime(%d)", max(cutoff.Truncate(24*time.Hour).Unix(), 0)))
}

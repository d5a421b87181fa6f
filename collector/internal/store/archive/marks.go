package archive

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// markTable says which stretches of time must be worked out again.
type markTable string

const (
	signMarks markTable = "sign_marks"
	spanMarks markTable = "span_marks"
)

// Stale is a batch of minutes or hours to work out again.
type Stale struct {
	Counted           // Behind means that others wait
	Now     time.Time // by the server's clock, when they were found
	starts  []uint32  // in order
}

// Empty reports whether there is nothing to do.
func (s Stale) Empty() bool { return len(s.starts) == 0 }

// First is the start of the earliest.
func (s Stale) First() time.Time { return time.Unix(int64(s.starts[0]), 0).UTC() }

// Last is the start of the latest.
func (s Stale) Last() time.Time { return time.Unix(int64(s.starts[len(s.starts)-1]), 0).UTC() }

func (s Stale) args(more ...any) []any {
	return append(more, clickhouse.Named("minutes", s.starts), clickhouse.Named("first", s.First().Unix()), clickhouse.Named("last", s.Last().Unix()))
}

// cutWhere ends the batch before the first start, beyond the very first, that meets the condition.
func (s *Stale) cutWhere(beyond func(i int) bool) {
	for i := 1; i < len(s.starts); i++ {
		if beyond(i) {
			s.starts, s.Behind = s.starts[:i], true
		}
	}
}

// stale finds the oldest marks that began at least age ago and lie within span of each other.
func (a *Archive) stale(ctx context.Context, table markTable, age, span time.Duration) (s Stale, _ error) {
	query := `SELECT now64(6, 'UTC'), arraySort(groupArray(toUInt32(start))) FROM (
		SELECT start FROM ` + string(table) + ` WHERE start <= now() - {age:UInt32}
		GROUP BY start HAVING max(marked_at) >= max(counted_at) ORDER BY start LIMIT {limit:UInt32})`
	err := a.db.QueryRow(ctx, query, clickhouse.Named("age", int(age.Seconds())), clickhouse.Named("limit", int(span.Minutes())+1)).Scan(&s.Now, &s.starts)
	if err != nil {
		return s, fmt.Errorf("read %s: %w", table, err)
	}
	s.cutWhere(func(i int) bool { return s.starts[i]-s.starts[0] >= uint32(span.Seconds()) })
	return s, nil
}

func (a *Archive) counted(ctx context.Context, table markTable, s Stale) error {
	query := "INSERT INTO " + string(table) + " (start, counted_at) SELECT arrayJoin({minutes:Array(UInt32)}), fromUnixTimestamp64Micro({began:Int64})"
	return a.db.Exec(ctx, query, s.args(clickhouse.Named("began", s.Now.UnixMicro()))...)
}

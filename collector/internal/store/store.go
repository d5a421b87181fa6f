// Package store is the collector's ClickHouse: the truth about every call.
//
// Most calls are one row in records. A call that needs recovery also has
// append-only facts, and a row in call_states that is their fold. Agents
// deliver at least once, so every table either tolerates or replaces repeats.
// The views are the public face; the tables may change by migration.
//
// Compare a DateTime64 column only with a DateTime64. An index reads "< a DateTime"
// as "<= the second before", and so skips rows in the fraction between.
package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// The oldest ClickHouse with everything that the schema uses.
const oldestMajor, oldestMinor = 24, 8

// ErrTooOld means that the server predates the oldest supported release.
var ErrTooOld = fmt.Errorf("the oldest supported ClickHouse is %d.%d", oldestMajor, oldestMinor)

// Store is a pool of connections to one database.
type Store struct {
	conn    driver.Conn
	options *clickhouse.Options
	backlog backlogCache
	marks   recentMarks
}

// Open checks the DSN. It does not dial; Migrate does.
func Open(_ context.Context, dsn string) (*Store, error) {
	options, err := clickhouse.ParseDSN(dsn)
	if quoting := (*url.Error)(nil); errors.As(err, &quoting) {
		err = quoting.Err // a url.Error quotes the password
	}
	if err != nil {
		return nil, fmt.Errorf("read the ClickHouse DSN (clickhouse://USER:PASSWORD@HOST:9000/DATABASE): %w", err)
	}
	if options.Auth.Database == "" {
		options.Auth.Database = "outrigger"
	}
	if options.DialTimeout == 0 {
		options.DialTimeout = 5 * time.Second
	}
	if options.MaxOpenConns == 0 {
		options.MaxOpenConns, options.MaxIdleConns = 32, 16
	}
	if options.Settings == nil {
		options.Settings = clickhouse.Settings{}
	}
	// An acknowledged insert must be on disk, whatever the server's profile says.
	options.Settings["async_insert"] = 0
	// A spool that held months of records, or a wrong clock, must not make a batch unstorable.
	options.Settings["max_partitions_per_insert_block"] = 0
	// A row's repeats always share its partition.
	options.Settings["do_not_merge_across_partitions_select_final"] = 1
	conn, err := clickhouse.Open(options)
	if err != nil {
		return nil, fmt.Errorf("open ClickHouse: %w", err)
	}
	return &Store{conn: conn, options: options}, nil
}

// Ping reports whether the server answers.
func (s *Store) Ping(ctx context.Context) error { return s.conn.Exec(ctx, "SELECT 1") }

// Close ends the connections.
func (s *Store) Close() error { return s.conn.Close() }

// insert sends n rows as one batch.
func (s *Store) insert(ctx context.Context, statement string, n int, appendRow func(batch driver.Batch, i int) error) error {
	if n == 0 {
		return nil
	}
	batch, err := s.conn.PrepareBatch(ctx, statement)
	if err != nil {
		return err
	}
	defer batch.Close()
	for i := range n {
		if err := appendRow(batch, i); err != nil {
			return err
		}
	}
	return batch.Send()
}

// collect reads a query's rows, each through scan.
func collect[T any](rows driver.Rows, err error, scan func(driver.Rows, *T) error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var item T
		if err := scan(rows, &item); err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}

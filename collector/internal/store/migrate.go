package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// ClickHouse error codes.
const codeUnknownDatabase = 81

const createMigrations = `CREATE TABLE IF NOT EXISTS migrations (name String, applied_at DateTime DEFAULT now())
ENGINE = %sMergeTree ORDER BY name`

// engines is what a migration's template sees.
type engines struct {
	Replicated string // "Replicated" in a Replicated database, and otherwise empty
	ExactMode  bool   // the server has the setting use_skip_indexes_if_final_exact_mode
}

// Migrate creates the database if it is missing, and applies the migrations
// that it lacks, whatever their numbers. ClickHouse has no lock to take, so every statement is safe to
// run twice and several collectors may do this at once.
func (db *DB) Migrate(ctx context.Context) error {
	if err := db.ensureDatabase(ctx); err != nil {
		return err
	}
	var version, engine string
	var kind engines
	const describe = `SELECT version(), engine, toBool('use_skip_indexes_if_final_exact_mode' IN (SELECT name FROM system.settings))
		FROM system.databases WHERE name = currentDatabase()`
	if err := db.QueryRow(ctx, describe).Scan(&version, &engine, &kind.ExactMode); err != nil {
		return fmt.Errorf("ask ClickHouse for its version: %w", err)
	}
	if err := checkVersion(version); err != nil {
		return err
	}
	if engine == "Replicated" {
		kind.Replicated = engine
		db.replicated.Store(true)
	}
	if err := db.Exec(ctx, fmt.Sprintf(createMigrations, kind.Replicated)); err != nil {
		return fmt.Errorf("create the migrations table: %w", err)
	}
	rows, err := db.Query(ctx, "SELECT name FROM migrations")
	applied, err := Collect(rows, err, func(row driver.Rows, name *string) error { return row.Scan(name) })
	if err != nil {
		return fmt.Errorf("list the applied migrations: %w", err)
	}
	all, err := migrations(kind)
	if err != nil {
		return err
	}
	for _, m := range all {
		if slices.Contains(applied, m.name) {
			continue
		}
		for _, statement := range m.statements {
			if err := db.Exec(ctx, statement); err != nil {
				return fmt.Errorf("migration %s: %w", m.name, err)
			}
		}
		if err := db.Exec(ctx, "INSERT INTO migrations (name) SELECT {name:String}", clickhouse.Named("name", m.name)); err != nil {
			return fmt.Errorf("note migration %s: %w", m.name, err)
		}
	}
	return db.syncRewrittenParts(ctx)
}

// syncRewrittenParts has every table that syncs its inserts also sync the parts that it
// merges or fetches. Otherwise a loss of power could take a part whose sources are gone.
func (db *DB) syncRewrittenParts(ctx context.Context) error {
	rows, err := db.Query(ctx, `SELECT name FROM system.tables WHERE database = currentDatabase() AND endsWith(engine, 'MergeTree')
		AND engine_full LIKE '%fsync_after_insert = 1%' AND engine_full NOT LIKE '%min_rows_to_fsync_after_merge%'`)
	tables, err := Collect(rows, err, func(row driver.Rows, name *string) error { return row.Scan(name) })
	for i := 0; i < len(tables) && err == nil; i++ {
		err = db.Exec(ctx, "ALTER TABLE {table:Identifier} MODIFY SETTING min_rows_to_fsync_after_merge = 1, min_compressed_bytes_to_fsync_after_fetch = 1",
			clickhouse.Named("table", tables[i]))
	}
	if err != nil {
		return fmt.Errorf("have merged parts synced: %w", err)
	}
	return nil
}

// checkVersion returns ErrTooOld for a server version that is not supported.
func checkVersion(version string) error {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return fmt.Errorf("read the ClickHouse version %q: %w", version, err)
	}
	if major < oldestMajor || major == oldestMajor && minor < oldestMinor {
		return fmt.Errorf("the server is ClickHouse %s, but %w", version, ErrTooOld)
	}
	return nil
}

func (db *DB) ensureDatabase(ctx context.Context) error {
	err := db.Ping(ctx)
	if refusal := (*clickhouse.Exception)(nil); !errors.As(err, &refusal) || refusal.Code != codeUnknownDatabase {
		return err
	}
	options := *db.options
	options.Auth.Database = ""
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return err
	}
	defer conn.Close()
	name := db.options.Auth.Database
	if err := conn.Exec(ctx, "CREATE DATABASE IF NOT EXISTS {name:Identifier}", clickhouse.Named("name", name)); err != nil {
		return fmt.Errorf("create the database %q: %w", name, err)
	}
	return nil
}

type migration struct {
	name       string
	statements []string
}

// migrations returns the embedded migrations in order, and then the views.
func migrations(kind engines) ([]migration, error) {
	files, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return nil, err
	}
	var all []migration
	for _, file := range files {
		source, err := template.ParseFS(migrationFiles, "migrations/"+file.Name())
		if err != nil {
			return nil, err
		}
		var text strings.Builder
		if err := source.Execute(&text, kind); err != nil {
			return nil, err
		}
		all = append(all, migration{name: file.Name(), statements: statementsOf(text.String())})
	}
	return append(all, viewsMigration(kind), slaViewsMigration()), nil
}

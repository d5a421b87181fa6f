package admin

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// PutTeamFile stores a team's sealed policy file, in place of the last.
func (a *Admin) PutTeamFile(ctx context.Context, path string, sealed []byte) error {
	err := a.db.Insert(ctx, "INSERT INTO team_files (path, sealed)", 1, func(batch driver.Batch, _ int) error { return batch.Append(path, string(sealed)) })
	if err != nil {
		return fmt.Errorf("store a team's file: %w", err)
	}
	return nil
}

// TeamFiles returns them all, by path.
func (a *Admin) TeamFiles(ctx context.Context) (map[string][]byte, error) {
	files := map[string][]byte{}
	rows, err := a.db.Query(ctx, "SELECT path, sealed FROM team_files FINAL SETTINGS select_sequential_consistency = 1")
	_, err = store.Collect(rows, err, func(row driver.Rows, path *string) error {
		var sealed string
		err := row.Scan(path, &sealed)
		files[*path] = []byte(sealed)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read teams' files: %w", err)
	}
	return files, nil
}

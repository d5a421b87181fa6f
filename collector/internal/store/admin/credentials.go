package admin

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// PutToken stores a token. Once revoked, it stays so.
func (a *Admin) PutToken(ctx context.Context, t model.Token) error {
	err := a.db.Insert(ctx, "INSERT INTO tokens (hash, revoked, name, role, workload, created_by, created_at, expires_at, revoked_at)", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(t.Hash, t.RevokedAt != nil, t.Name, model.JoinRoles(t.Roles()), t.Workload, t.CreatedBy, t.CreatedAt, t.ExpiresAt, t.RevokedAt)
	})
	if err != nil {
		return fmt.Errorf("store the token: %w", err)
	}
	return nil
}

// Tokens returns every token, live or not, by name.
func (a *Admin) Tokens(ctx context.Context) ([]model.Token, error) {
	rows, err := a.db.Query(ctx, `SELECT hash, name, role, workload, created_by, created_at, expires_at, revoked_at
		FROM tokens FINAL ORDER BY name, created_at SETTINGS select_sequential_consistency = 1`)
	tokens, err := store.Collect(rows, err, func(row driver.Rows, t *model.Token) error {
		var roles string
		err := row.Scan(&t.Hash, &t.Name, &roles, &t.Workload, &t.CreatedBy, &t.CreatedAt, &t.ExpiresAt, &t.RevokedAt)
		role, teams := model.SplitRoles(roles)
		t.Role, t.Owners = teams.Highest(role), teams.Owners(model.Viewer)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read tokens: %w", err)
	}
	return tokens, nil
}

// PutSession stores a session. Once ended, it stays so.
func (a *Admin) PutSession(ctx context.Context, v model.Session) error {
	err := a.db.Insert(ctx, "INSERT INTO sessions (hash, ended, name, role, token_hash, expires_at)", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(v.Hash, v.Ended, v.Name, model.JoinRoles(v.Role, v.Teams), v.TokenHash, v.ExpiresAt)
	})
	if err != nil {
		return fmt.Errorf("store the session: %w", err)
	}
	return nil
}

// Session returns the session with this hash, live or not.
func (a *Admin) Session(ctx context.Context, hash string) (_ model.Session, found bool, _ error) {
	rows, err := a.db.Query(ctx, `SELECT hash, toBool(ended), name, role, token_hash, expires_at FROM sessions FINAL
		WHERE hash = {hash:String} SETTINGS select_sequential_consistency = 1`, clickhouse.Named("hash", hash))
	sessions, err := store.Collect(rows, err, func(row driver.Rows, v *model.Session) error {
		var roles string
		err := row.Scan(&v.Hash, &v.Ended, &v.Name, &roles, &v.TokenHash, &v.ExpiresAt)
		v.Role, v.Teams = model.SplitRoles(roles)
		return err
	})
	if err != nil || len(sessions) == 0 {
		return model.Session{}, false, err
	}
	return sessions[0], true, nil
}

package store

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// Token is a token as it is stored: by its hash, and without its secret.
type Token struct {
	Hash string
	wire.Token
}

// Live reports whether the token is neither revoked nor expired.
func (t Token) Live(now time.Time) bool {
	return t.RevokedAt == nil && (t.ExpiresAt == nil || now.Before(*t.ExpiresAt))
}

// PutToken stores a token. Once revoked, it stays so.
func (s *Store) PutToken(ctx context.Context, t Token) error {
	err := s.insert(ctx, "INSERT INTO tokens", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(t.Hash, t.RevokedAt != nil, t.Name, string(t.Role), t.Workload, t.CreatedBy, t.CreatedAt, t.ExpiresAt, t.RevokedAt)
	})
	if err != nil {
		return fmt.Errorf("store the token: %w", err)
	}
	return nil
}

// Tokens returns every token, live or not, by name.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	rows, err := s.conn.Query(ctx, `SELECT hash, name, role, workload, created_by, created_at, expires_at, revoked_at
		FROM tokens FINAL ORDER BY name, created_at SETTINGS select_sequential_consistency = 1`)
	tokens, err := collect(rows, err, func(row driver.Rows, t *Token) error {
		return row.Scan(&t.Hash, &t.Name, (*string)(&t.Role), &t.Workload, &t.CreatedBy, &t.CreatedAt, &t.ExpiresAt, &t.RevokedAt)
	})
	if err != nil {
		return nil, fmt.Errorf("read tokens: %w", err)
	}
	return tokens, nil
}

// Session is one sign-in to the console.
type Session struct {
	Hash      string
	Identity  wire.Identity
	TokenHash string // the token that it was started with; empty for OIDC
	ExpiresAt time.Time
	Ended     bool
}

// PutSession stores a session. Once ended, it stays so.
func (s *Store) PutSession(ctx context.Context, v Session) error {
	err := s.insert(ctx, "INSERT INTO sessions", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(v.Hash, v.Ended, v.Identity.Name, string(v.Identity.Role), v.TokenHash, v.ExpiresAt)
	})
	if err != nil {
		return fmt.Errorf("store the session: %w", err)
	}
	return nil
}

// Session returns the session with this hash, live or not.
func (s *Store) Session(ctx context.Context, hash string) (_ Session, found bool, _ error) {
	rows, err := s.conn.Query(ctx, `SELECT hash, toBool(ended), name, role, token_hash, expires_at FROM sessions FINAL
		WHERE hash = {hash:String} SETTINGS select_sequential_consistency = 1`, clickhouse.Named("hash", hash))
	sessions, err := collect(rows, err, func(row driver.Rows, v *Session) error {
		return row.Scan(&v.Hash, &v.Ended, &v.Identity.Name, (*string)(&v.Identity.Role), &v.TokenHash, &v.ExpiresAt)
	})
	if err != nil || len(sessions) == 0 {
		return Session{}, false, err
	}
	return sessions[0], true, nil
}

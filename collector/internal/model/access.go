package model

import (
	"slices"
	"time"
)

// Role says what a credential may do.
type Role string

const (
	Viewer   Role = "viewer"   // reads, without bodies or headers
	Operator Role = "operator" // also bodies, retries and pauses
	Admin    Role = "admin"    // also breakers and tokens
	// AgentRole connects an agent as one workload, and opens no REST route.
	AgentRole Role = "agent"
)

var ranks = []Role{Viewer, Operator, Admin}

// Allows reports whether r may do what needs the given role.
func (r Role) Allows(needed Role) bool {
	have, need := slices.Index(ranks, r), slices.Index(ranks, needed)
	return need >= 0 && have >= need
}

// Token is a token as it is stored: by its hash, and without its secret.
type Token struct {
	Hash, Name           string
	Role                 Role
	Owners               []string // whose APIs the role is over. None: all
	Workload             string   // of an agent's token
	CreatedBy            string
	CreatedAt            time.Time
	ExpiresAt, RevokedAt *time.Time
}

// Roles returns the token's role over the whole installation, or else its roles over owners.
func (t Token) Roles() (Role, Teams) {
	if len(t.Owners) == 0 {
		return t.Role, nil
	}
	return "", TeamsOf(t.Role, t.Owners)
}

// Live reports whether the token is neither revoked nor expired.
func (t Token) Live(now time.Time) bool {
	return t.RevokedAt == nil && (t.ExpiresAt == nil || now.Before(*t.ExpiresAt))
}

// Session is one sign-in to the console.
type Session struct {
	Hash      string
	Name      string
	Role      Role // over the whole installation
	Teams     Teams
	TokenHash string // the token that it was started with; empty for OIDC
	ExpiresAt time.Time
	Ended     bool
}

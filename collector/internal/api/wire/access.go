package wire

import (
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// Identity is who is asking.
type Identity struct {
	Name  string
	Role  model.Role // over the whole installation; empty for someone who has only Teams
	Teams model.Teams
}

// Highest is the highest role that is held anywhere. It is for showing, and allows nothing.
func (id Identity) Highest() model.Role { return id.Teams.Highest(id.Role) }

// RoleOver is the role over one owner's APIs.
func (id Identity) RoleOver(owner string) model.Role {
	if role := id.Teams[owner]; role.Allows(model.Viewer) && !id.Role.Allows(role) {
		return role
	}
	return id.Role
}

// Me is the answer of GET /me.
type Me struct {
	Name   string      `json:"name"`
	Role   model.Role  `json:"role" doc:"The highest that it has anywhere."`
	Owners []string    `json:"owners,omitempty" doc:"Whose APIs it has that role over. None: all."`
	Teams  model.Teams `json:"teams,omitempty" doc:"Its role over each owner that it has one for."`
}

// Me describes the identity.
func (id Identity) Me() Me {
	me := Me{Name: id.Name, Role: id.Highest(), Teams: id.Teams}
	if me.Role != id.Role {
		me.Owners = id.Teams.Owners(me.Role)
	}
	return me
}

// TokenRequest is the body of POST /tokens.
type TokenRequest struct {
	Name      string     `json:"name" doc:"Shown as the actor in the audit log."`
	Role      model.Role `json:"role,omitempty" doc:"viewer, operator, admin or agent. Default: agent with a workload, else viewer."`
	Workload  string     `json:"workload,omitempty" doc:"The workload that an agent's token stands for."`
	Owners    []string   `json:"owners,omitempty" doc:"Confines the role to the APIs of these owners. Default: all APIs."`
	ExpiresIn string     `json:"expires_in,omitempty" doc:"Such as 90d. Default: never."`
	Note      string     `json:"note,omitempty"`
}

// Token describes a token.
type Token struct {
	Name      string     `json:"name"`
	Role      model.Role `json:"role"`
	Workload  string     `json:"workload,omitempty"`
	Owners    []string   `json:"owners,omitempty" doc:"Whose APIs the role is over. None: all."`
	CreatedBy string     `json:"created_by"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at"`
	RevokedAt *time.Time `json:"revoked_at"`
	Suspended bool       `json:"suspended" doc:"It is from before a restore, and is refused until an admin reinstates it."`
	Secret    string     `json:"token,omitempty" doc:"Shown once, when the token is made."`
}

// AuditEntry is one act.
type AuditEntry struct {
	ID     uuid.UUID         `json:"id"`
	Time   time.Time         `json:"time"`
	Actor  string            `json:"actor"`
	Action model.AuditAction `json:"action"`
	Target string            `json:"target" doc:"A call id, a bulk retry's id, an API, a token's name or a policy version."`
	API    string            `json:"api"`
	Note   string            `json:"note"`
	Params string            `json:"params" doc:"What was asked, such as allow_duplicate or a bulk retry's filter."`
	Result model.AuditResult `json:"result"`
	Detail string            `json:"detail" doc:"More about the result."`
	Owners []string          `json:"owners,omitempty" doc:"Whose people may read it, besides those with a role over everything."`
}

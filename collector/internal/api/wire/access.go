package wire

import (
	"slices"
	"time"

	"github.com/google/uuid"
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

// Identity is who is asking.
type Identity struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
}

// TokenRequest is the body of POST /tokens.
type TokenRequest struct {
	Name      string `json:"name" doc:"Shown as the actor in the audit log."`
	Role      Role   `json:"role,omitempty" doc:"viewer, operator, admin or agent. Default: agent with a workload, else viewer."`
	Workload  string `json:"workload,omitempty" doc:"The workload that an agent's token stands for."`
	ExpiresIn string `json:"expires_in,omitempty" doc:"Such as 90d. Default: never."`
	Note      string `json:"note,omitempty"`
}

// Token describes a token.
type Token struct {
	Name      string     `json:"name"`
	Role      Role       `json:"role"`
	Workload  string     `json:"workload,omitempty"`
	CreatedBy string     `json:"created_by"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at"`
	RevokedAt *time.Time `json:"revoked_at"`
	Secret    string     `json:"token,omitempty" doc:"Shown once, when the token is made."`
}

// AuditAction names a kind of audited act.
type AuditAction string

const (
	ActionRetry        AuditAction = "retry"
	ActionCancel       AuditAction = "cancel"
	ActionBulkRetry    AuditAction = "bulk_retry"
	ActionBulkStop     AuditAction = "bulk_stop"
	ActionPause        AuditAction = "pause"
	ActionResume       AuditAction = "resume"
	ActionOverride     AuditAction = "breaker_override"
	ActionTokenCreate  AuditAction = "token_create"
	ActionTokenRevoke  AuditAction = "token_revoke"
	ActionPayloadView  AuditAction = "payload_view"
	ActionPolicyChange AuditAction = "policy_change"
)

// AuditActions lists every action.
var AuditActions = []AuditAction{
	ActionRetry, ActionCancel, ActionBulkRetry, ActionBulkStop, ActionPause, ActionResume,
	ActionOverride, ActionTokenCreate, ActionTokenRevoke, ActionPayloadView, ActionPolicyChange,
}

// AuditResult says how an audited act turned out.
type AuditResult string

const (
	ResultStarted   AuditResult = "started" // recorded, and its end is not (yet) known
	ResultOK        AuditResult = "ok"
	ResultRefused   AuditResult = "refused"
	ResultError     AuditResult = "error"
	ResultPending   AuditResult = "pending" // a retry that has not had its attempt
	ResultDelivered AuditResult = "delivered"
	ResultFailed    AuditResult = "failed"
	ResultStopped   AuditResult = "stopped"
)

// AuditEntry is one act.
type AuditEntry struct {
	ID     uuid.UUID   `json:"id"`
	Time   time.Time   `json:"time"`
	Actor  string      `json:"actor"`
	Action AuditAction `json:"action"`
	Target string      `json:"target" doc:"A call id, a bulk retry's id, an API, a token's name or a policy version."`
	API    string      `json:"api"`
	Note   string      `json:"note"`
	Params string      `json:"params" doc:"What was asked, such as allow_duplicate or a bulk retry's filter."`
	Result AuditResult `json:"result"`
	Detail string      `json:"detail" doc:"More about the result."`
}

// AuditFilter selects audit entries. A call's id as Target also finds the bulk retries that queued it.
type AuditFilter struct {
	Actor, Target, API string
	Action             AuditAction
	Since, Until       time.Time
}

package model

import (
	"time"

	"github.com/google/uuid"
)

// AuditAction names a kind of audited act.
type AuditAction string

const (
	ActionRetry        AuditAction = "retry"
	ActionCancel       AuditAction = "cancel"
	ActionBulkRetry    AuditAction = "bulk_retry"
	ActionBulkCancel   AuditAction = "bulk_cancel"
	ActionBulkStop     AuditAction = "bulk_stop"
	ActionPause        AuditAction = "pause"
	ActionResume       AuditAction = "resume"
	ActionOverride     AuditAction = "breaker_override"
	ActionTokenCreate  AuditAction = "token_create"
	ActionTokenRevoke  AuditAction = "token_revoke"
	ActionPayloadView  AuditAction = "payload_view"
	ActionPolicyChange AuditAction = "policy_change"
	ActionRetentionCut AuditAction = "retention_shortened"

	ActionErase AuditAction = "erase"

	ActionTokenReinstate AuditAction = "token_reinstate"
	ActionRestoreNotice  AuditAction = "restore_notice"
	ActionRestoreRelease AuditAction = "restore_release"
)

// AuditActions lists every action.
var AuditActions = []AuditAction{
	ActionRetry, ActionCancel, ActionBulkRetry, ActionBulkCancel, ActionBulkStop, ActionPause, ActionResume,
	ActionOverride, ActionTokenCreate, ActionTokenRevoke, ActionPayloadView, ActionPolicyChange, ActionRetentionCut,
	ActionTokenReinstate, ActionRestoreNotice, ActionRestoreRelease,
	ActionErase,
}

// PolicyActor stands for whoever edited the policy, which the collector cannot know.
const PolicyActor = "system:policy"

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
	ID     uuid.UUID
	Time   time.Time
	Actor  string
	Action AuditAction
	Target string // a call id, a bulk retry's id, an API, a token's name or a policy version
	API    string
	Note   string
	Params string // what was asked, as a query string
	Result AuditResult
	Detail string
	Owners []string // whose people may read it
}

// AuditFilter selects audit entries. A call's id as Target also finds the bulk actions that took it up, with its own result in each.
type AuditFilter struct {
	Actor, Target, API, Partition string
	Action                        AuditAction
	Since, Until                  time.Time
	Scope                         *Scope
}

package model

import (
	"time"

	"github.com/google/uuid"
)

// AuditAction names a kind of audited act.
type AuditAction string

const (
	ActionRetry        AuditAction = "retry"               // one call was retried, or fixed and sent again. The entry never holds the jq program
	ActionCancel       AuditAction = "cancel"              // one call was given up or dismissed
	ActionBulkRetry    AuditAction = "bulk_retry"          // a bulk retry was started
	ActionBulkCancel   AuditAction = "bulk_cancel"         // a bulk cancel was started
	ActionBulkStop     AuditAction = "bulk_stop"           // either was stopped
	ActionPause        AuditAction = "pause"               // the retries of an API or a partition were held
	ActionResume       AuditAction = "resume"              // they were released
	ActionOverride     AuditAction = "breaker_override"    // a breaker was forced, or handed back
	ActionTokenCreate  AuditAction = "token_create"        // a token was made
	ActionTokenRevoke  AuditAction = "token_revoke"        // a token was revoked
	ActionPayloadView  AuditAction = "payload_view"        // someone saw headers or bodies
	ActionPolicyChange AuditAction = "policy_change"       // the policy changed, by the actor system:policy. It names APIs and sections, and no values
	ActionRetentionCut AuditAction = "retention_shortened" // a shorter retention was announced

	ActionErase AuditAction = "erase" // an erasure or its dry run, without the value

	ActionTokenReinstate AuditAction = "token_reinstate" // a suspended token was accepted again
	ActionRestoreNotice  AuditAction = "restore_notice"  // a restore was noticed, by the actor system:restore
	ActionRestoreRelease AuditAction = "restore_release" // an admin let retries go after it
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
	ResultStarted   AuditResult = "started"   // recorded, and its end is not (yet) known
	ResultOK        AuditResult = "ok"        // done
	ResultRefused   AuditResult = "refused"   // the actor's role or the call's state forbade it
	ResultError     AuditResult = "error"     // it could not be done
	ResultPending   AuditResult = "pending"   // a retry whose call has not ended, or has an attempt on its way
	ResultDelivered AuditResult = "delivered" // the call was delivered, or every call that a bulk retry sent
	ResultFailed    AuditResult = "failed"    // the call was not, or one of those
	ResultStopped   AuditResult = "stopped"   // someone stopped the bulk action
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

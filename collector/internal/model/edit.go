package model

import "github.com/google/uuid"

// Edit is the replacing of a call by a new one with another body.
type Edit struct {
	Parent Key
	Child  uuid.UUID
	AskID  uuid.UUID // the audit entry or bulk retry
	Single bool      // a person asked for this one call
}

// FieldChange is one difference between two bodies. Its values are JSON without secrets, and empty where the field is absent.
type FieldChange struct{ Path, Before, After string }

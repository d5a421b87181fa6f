package model

import (
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/order"
)

// Turn says that a call has come to the front of its order key's chain, or has had to give way again.
type Turn struct {
	Stamp
	Round uint32
	Seq   uint32 // counts the call's turns
	Front bool
}

// Standing is an ordered call's row in its chain.
type Standing struct {
	order.Mark
	Workload  string
	Facts     uint32 // how many rows were folded
	Ended     bool
	HasTurn   bool
	BusyUntil time.Time // it has ended, but until then an attempt may be on its way
}

// Call is the call that stands there.
func (s Standing) Call() Key { return Key{ID: s.ID, Workload: s.Workload} }

// Wait is what keeps an ordered call from being sent.
type Wait struct {
	Behind uuid.UUID
	// Rebuilding says that the marks are not whole, so nobody can tell.
	Rebuilding bool
	// Unarrived says that the call ahead is still in its agent's spool.
	Unarrived bool
}

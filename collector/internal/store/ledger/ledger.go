// Package ledger stores what is owed: the facts of each call that needs
// recovery, their folds, and the sealed requests to send.
package ledger

import (
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// Ledger is the queries about recovery.
type Ledger struct {
	db      *store.DB
	backlog backlogCache[model.QueueBacklog]
	lines   backlogCache[model.LineBacklog]
}

// New returns the ledger in a database.
func New(db *store.DB) *Ledger { return &Ledger{db: db} }

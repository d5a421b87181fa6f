// Package archive stores history: every attempt, the counts by the minute, and
// the changes of breakers and of health.
package archive

import (
	"sync/atomic"

	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// Archive is the queries about the past.
type Archive struct {
	db          *store.DB
	marks       recentMarks
	undelivered atomic.Pointer[undeliveredCount]
}

// New returns the archive in a database.
func New(db *store.DB) *Archive { return &Archive{db: db} }

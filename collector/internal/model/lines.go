package model

import (
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Account is one partition of one API. An API without partition_by has only the empty partition.
type Account struct {
	API       string
	Partition call.Partition
}

// Line is the calls of one queue that belong to one partition.
type Line struct {
	Queue
	Partition call.Partition
}

// Account is whose calls they are.
func (l Line) Account() Account { return Account{l.API, l.Partition} }

// LineBacklog is the size of a line that is not empty.
type LineBacklog struct {
	Line
	Count        uint64
	Unauthorized uint64    // of those, the ones that wait for fresh credentials
	Oldest       time.Time // since when its oldest call has been owed
}

// PartitionPauses are the latest pauses and resumptions of one API's partitions.
type PartitionPauses map[call.Partition]Pause

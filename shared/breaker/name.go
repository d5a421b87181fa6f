package breaker

import (
	"strings"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Name is a breaker's: an API's name, or what PartitionName returns.
type Name string

// partitionMark is in no API's name. It also stands at the top of board.lua.
const partitionMark = "\t"

// PartitionName names the breaker of one partition, which may be the empty one.
func PartitionName(api string, partition call.Partition) Name {
	return Name(api + partitionMark + string(partition))
}

// Split takes a name apart. ofPartition is false for an API's own breaker.
func (n Name) Split() (api string, partition call.Partition, ofPartition bool) {
	api, rest, ofPartition := strings.Cut(string(n), partitionMark)
	return api, call.Partition(rest), ofPartition
}

// OfPartition reports whether the breaker is a partition's.
func (n Name) OfPartition() bool { return strings.Contains(string(n), partitionMark) }

// Package budget divides the agent's memory among the things that grow with its
// traffic. Running out of a share never refuses a call: a body moves to disk or is
// recorded shorter, sealing waits its turn, and a retry is left for later.
//
// The shares come to about half of the limit, and an eighth more with many partitions. The rest is for the program, for
// connections and plugins, and for garbage that has yet to be collected.
package budget

import (
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// Default is the limit of an agent that has none.
	Default = 256 << 20
	// Limit: the least memory budget.
	Min = 48 << 20

	idlePluginBytes = 8 << 20 // of the limit, for each plugin process that is kept while unused
)

// Budget is safe for concurrent use.
type Budget struct {
	Limit int64

	Bodies  Share // kept while their calls are under way
	Retries Share // the requests of retries under way
	Idle    Share // connections to APIs that wait for an idle application's next call
	Disk    Share // bodies that memory had no room for

	Sealing *Queue // copies of bodies on their way into the spool
	Hashing *Queue // bodies read back from disk to be identified

	SpoolBytes  int64 // of records that wait in memory for the disk
	IdlePlugins int

	PartitionBytes  int64 // of the breakers of partitions
	CredentialBytes int64 // of the newest values of refresh_headers

	dir string
}

// New divides a limit. Bodies may spill into dir, up to disk bytes.
func New(limit int64, dir string, disk int64) *Budget {
	limit = max(limit, Min)
	// More memory makes no call faster in the shares that the disk stands behind.
	passing := min(limit, Default)
	return &Budget{
		Limit: limit, dir: dir,
		Bodies: Share{size: passing / 16}, Retries: Share{size: limit / 8}, Idle: Share{size: limit / 8}, Disk: Share{size: disk},
		Sealing: newQueue(passing / 12), Hashing: newQueue(passing / 64),
		SpoolBytes: passing / 16, IdlePlugins: int(limit / idlePluginBytes),
		PartitionBytes: limit / 10, CredentialBytes: limit / 32,
	}
}

// ContainerLimit is the memory limit of this process's cgroup, of either version; 0 if there is none.
func ContainerLimit() int64 {
	limit, err := memlimit.FromCgroup()
	if err != nil || limit > 1<<50 {
		return 0
	}
	return int64(limit)
}

// RuntimeLimit leaves a quarter for what Go does not count: the program's file, sockets and plugins.
func (b *Budget) RuntimeLimit() int64 { return b.Limit - b.Limit/4 }

// Share is an amount that is handed out without waiting.
type Share struct {
	size int64
	used atomic.Int64
}

// Take reports whether there was room. What is taken must be returned.
func (s *Share) Take(bytes int64) bool {
	if s.used.Add(bytes) > s.size {
		s.used.Add(-bytes)
		return false
	}
	return true
}

// TakeUpToAll lets something larger than the share have all of it. It returns what to give back, or 0.
func (s *Share) TakeUpToAll(bytes int64) int64 {
	if bytes = min(bytes, s.size); s.Take(bytes) {
		return bytes
	}
	return 0
}

// Return gives back what was taken.
func (s *Share) Return(bytes int64) { s.used.Add(-bytes) }

// Used is how much is out.
func (s *Share) Used() int64 { return s.used.Load() }

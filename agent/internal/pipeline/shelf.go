package pipeline

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// credentialOverhead is what an entry takes besides its text.
const credentialOverhead = 200

// credentials holds, in memory only, the newest value that the application sent for each
// credentialName. Those that a retry has asked for have their own room, which busy accounts cannot take.
type credentials struct {
	mu           sync.Mutex
	sent, wanted *shelf
}

type credential struct {
	values []string
	seen   time.Time
}

func newCredentials(bytes int64) *credentials {
	return &credentials{sent: newShelf(bytes - bytes/4), wanted: newShelf(bytes / 4)}
}

func (c *credentials) put(name credentialName, values []string, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	on := c.sent
	if c.wanted.Contains(name) {
		on = c.wanted
	}
	on.put(name, credential{values: slices.Clone(values), seen: now}) // the slice shares its array with the other headers
}

// want returns the zero credential if none is known.
func (c *credentials) want(name credentialName) credential {
	c.mu.Lock()
	defer c.mu.Unlock()
	newest, ok := c.wanted.Get(name)
	if !ok {
		newest, _ = c.sent.Peek(name)
		c.sent.Remove(name)
		c.wanted.put(name, newest)
	}
	return newest
}

// shelf is an LRU that is bounded in bytes.
type shelf struct {
	*simplelru.LRU[credentialName, credential]
	room int64
}

func newShelf(bytes int64) *shelf {
	s := &shelf{room: bytes}
	s.LRU, _ = simplelru.NewLRU(math.MaxInt, func(name credentialName, c credential) { s.room += sizeOf(name, c) }) // fails only for a size below 1
	return s
}

func (s *shelf) put(name credentialName, c credential) {
	if old, ok := s.Peek(name); ok {
		s.room += sizeOf(name, old)
	}
	s.Add(name, c)
	for s.room -= sizeOf(name, c); s.room < 0 && s.Len() > 1; {
		s.RemoveOldest()
	}
}

func sizeOf(name credentialName, c credential) int64 {
	size := credentialOverhead + len(name)
	for _, value := range c.values {
		size += len(value)
	}
	return int64(size)
}

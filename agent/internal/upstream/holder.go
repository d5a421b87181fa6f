package upstream

import (
	"slices"
	"sync"
	"time"
)

// maxListed bounds the connections that one holder keeps for later calls.
// Limit: spare connections to APIs.
const maxListed = 1024

// holder keeps connections between calls: one Caller's, or the spare ones. The zero value is ready.
type holder struct {
	mu sync.Mutex
	// listed is what may take a call: idle connections, and multiplexed ones. The last used is last.
	listed   []*held
	openings map[target]*opening
	signIn   bool // a connection has carried one
	closed   bool
}

// held is a connection in one holder, whose lock guards it.
type held struct {
	wire
	to     target
	holder *holder
	heir   *holder // takes it over if the holder closes
	due    time.Time
	timer  *time.Timer

	calls    int
	retired  bool // it takes no more calls
	signedIn bool // it neither ages nor passes to the heir
}

// add takes in a connection, which retires after life.
func (h *holder) add(conn *held, life time.Duration) {
	h.mu.Lock()
	conn.holder, conn.due = h, time.Now().Add(life)
	h.signIn = h.signIn || conn.signedIn
	conn.timer = time.AfterFunc(life, func() { h.retireOfAge(conn) })
	h.unlockAndSettle(conn)
}

func (h *holder) retireOfAge(conn *held) {
	h.mu.Lock()
	// One that is neither listed nor in use is being ended already.
	if conn.signedIn || !h.unlist(conn) && conn.calls == 0 {
		h.mu.Unlock()
		return
	}
	conn.retired = true
	h.unlockAndSettle(conn)
}

// take returns a connection that is ready for a call, or nil.
func (h *holder) take(to target, signsIn bool) *held {
	var dead []*held
	h.mu.Lock()
	defer func() {
		h.mu.Unlock()
		for _, conn := range dead {
			conn.end()
		}
	}()
	for i := len(h.listed) - 1; i >= 0; i-- {
		conn := h.listed[i]
		if conn.to != to {
			continue
		}
		if conn.takes(conn.calls) {
			conn.calls++
			conn.signedIn, h.signIn = conn.signedIn || signsIn, h.signIn || signsIn
			if !conn.multiplexed() {
				h.unlist(conn)
			}
			return conn
		}
		if conn.calls == 0 {
			h.unlist(conn)
			conn.retired, dead = true, append(dead, conn)
		}
	}
	return nil
}

// release ends one call's use of the connection.
func (c *held) release(reusable bool) {
	h := c.holder
	h.mu.Lock()
	c.calls--
	c.retired = c.retired || !reusable
	if c.multiplexed() {
		h.unlist(c)
	}
	h.unlockAndSettle(c)
}

// unlockAndSettle lists a connection that is not listed, or ends it if its last call is over.
func (h *holder) unlockAndSettle(conn *held) {
	idle := conn.calls == 0
	keep := !conn.retired && !h.closed && len(h.listed) < maxListed
	if keep && (idle || conn.multiplexed()) {
		h.listed = append(h.listed, conn)
	}
	h.mu.Unlock()
	if idle && !keep {
		conn.end()
	}
}

func (h *holder) unlist(conn *held) (wasListed bool) {
	i := slices.Index(h.listed, conn)
	if i >= 0 {
		h.listed = slices.Delete(h.listed, i, i+1)
	}
	return i >= 0
}

// end closes a connection that is neither listed nor in use, or passes it to its heir.
func (c *held) end() {
	c.timer.Stop()
	if life := time.Until(c.due); c.heir != nil && !c.retired && !c.signedIn && life > 0 {
		c.heir.add(&held{wire: c.wire, to: c.to}, life)
		return
	}
	c.close()
}

// evict closes the target's longest idle connection, if it has one.
func (h *holder) evict(to target) {
	h.mu.Lock()
	i := slices.IndexFunc(h.listed, func(conn *held) bool { return conn.calls == 0 && conn.to == to })
	if i < 0 {
		h.mu.Unlock()
		return
	}
	conn := h.listed[i]
	h.unlist(conn)
	conn.retired = true
	h.unlockAndSettle(conn)
}

// close ends the idle connections now, and the others when their calls are over.
func (h *holder) close() {
	h.mu.Lock()
	idle := slices.DeleteFunc(h.listed, func(conn *held) bool { return conn.calls > 0 })
	h.listed, h.closed = nil, true
	h.mu.Unlock()
	for _, conn := range idle {
		conn.end()
	}
}

func (h *holder) hasSignIn() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.signIn
}

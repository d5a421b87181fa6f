package breaker

import (
	"encoding/json"
	"maps"
	"time"
)

// maxNews bounds the memory of a Conn whose news nobody takes.
const maxNews = 16

// news is a change to one API's breaker, as sync.lua publishes it. It spares a large fleet
// the script that each agent would otherwise run, all at once, to learn the same thing.
// Any other announcement leaves it zero, which leads on from no board.
type news struct {
	Epoch    string
	From, To position
	Name     Name
	View     View
}

// hear keeps an announcement for CatchUp, and hints.
func (c *Conn) hear(payload string) {
	var n news
	if json.Unmarshal([]byte(payload), &n) != nil || !n.View.State.Valid() {
		n = news{}
	}
	c.mu.Lock()
	if c.news = append(c.news, n); len(c.news) > maxNews {
		c.news = []news{{}}
	}
	c.mu.Unlock()
	select {
	case c.hints <- struct{}{}:
	default:
	}
}

// CatchUp brings the board up to date from the announcements alone. If it reports false, that takes a Sync.
func (c *Conn) CatchUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	heard := c.news
	c.news = nil
	for _, n := range heard {
		switch at := c.board.apisAt; {
		case n.Epoch == "" || n.Epoch != c.board.Epoch:
			return false
		case n.From == at:
			next := *c.board
			next.views = map[Name]View{}
			maps.Copy(next.views, c.board.views)
			next.views[n.Name], next.apisAt, next.At, next.Received = n.View, n.To, max(next.At, n.To.Stamp), time.Now()
			c.board = &next
		case n.To.Version > at.Version || n.To.Stamp > at.Stamp:
			return false
		}
	}
	return true
}

// Package trust remembers which clients refuse the agent's certificate, so that they can be tunnelled.
//
// The choice to open or tunnel comes before the handshake, so a client is known only by its
// address, its user and its ClientHello. One that refuses is tunnelled for a while, and is then tried again
// with one connection. Each try that fails costs a call, so each wait is four times the last.
//
// Two programs with one user and TLS stack may look alike. While such a client is also seen to accept the
// certificate, it takes more refusals to tunnel it, and the waits are short.
package trust

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	maxClients = 4096

	// Limit: the wait before a client that refused the certificate is offered it again. It grows fourfold.
	firstWait = time.Minute
	// Limit: the longest such wait.
	longestWait                      = 6 * time.Hour
	firstWaitAlike, longestWaitAlike = 5 * time.Second, 5 * time.Minute
	// trialTime is how long the other connections stay tunnelled while one is tried.
	trialTime = 10 * time.Second
	// trustLasts is how long a call over an opened connection speaks for its client.
	trustLasts = time.Hour
	// refusalLasts is how long a client that has gone quiet is reported, and a mended one's refusals count.
	refusalLasts = 15 * time.Minute
)

// Client is what can be told of an application before the handshake, towards one host.
type Client struct {
	Host    string `json:"host"`
	Port    string `json:"port"`
	Address string `json:"address"` // without the port
	User    string `json:"user"`    // its process's, if that is on this host
	Hello   string `json:"hello"`   // from Fingerprint
	// Resumes tells that it holds a session ticket of the agent's, and so once got through a handshake.
	Resumes bool `json:"resumes"`
}

// standing is what is known of one client. The ledger's mutex guards it.
type standing struct {
	Client   Client    `json:"client"`
	Refusals uint64    `json:"refusals"` // that counted
	Refused  time.Time `json:"refused"`  // the latest
	Seen     time.Time `json:"seen"`
	Waits    int       `json:"waits"` // begun so far; 0 until it is known to refuse
	Until    time.Time `json:"until"` // of the wait; zero once it has accepted again

	alerts, hangUps int
	hungUp          time.Time    // the latest of hangUps
	accepted        time.Time    // the latest handshake that led to a call
	mixed           bool         // it has refused, accepted and refused again
	called          atomic.Int64 // the latest call over an opened connection, in Unix nanoseconds
}

func (s *standing) calledWithin(d time.Duration, now time.Time) bool {
	return now.UnixNano()-s.called.Load() < int64(d)
}

// Ledger is safe for concurrent use.
type Ledger struct {
	mu      sync.Mutex
	clients *simplelru.LRU[Client, *standing]
	unsaved bool
}

// NewLedger returns a ledger that knows nobody.
func NewLedger() *Ledger {
	clients, _ := simplelru.NewLRU[Client, *standing](maxClients, nil) // fails only for a size of zero
	return &Ledger{clients: clients}
}

// Meet begins a visit for a connection that is about to shake hands. Unless mayTunnel, it is never tunnelled.
func (l *Ledger) Meet(client Client, mayTunnel bool, now time.Time) Visit {
	l.mu.Lock()
	defer l.mu.Unlock()
	resuming := client
	client.Resumes = false
	s := l.standingOf(client)
	// A client that pins may keep a ticket too, so a ticket sets apart only those that look like a trusting one.
	if resuming.Resumes && (s.calledWithin(trustLasts, now) || l.clients.Contains(resuming)) {
		s = l.standingOf(resuming)
	}
	s.Seen = now
	visit := Visit{ledger: l, standing: s, began: now}
	if mayTunnel && !s.Until.IsZero() {
		if visit.Tunnelled = now.Before(s.Until); !visit.Tunnelled {
			visit.trial, s.Until = true, now.Add(trialTime)
		}
	}
	return visit
}

func (l *Ledger) standingOf(client Client) *standing {
	s, ok := l.clients.Get(client)
	if !ok {
		s = &standing{Client: client}
		l.clients.Add(client, s)
	}
	return s
}

// Opened reports whether any client has lately called the host over an opened connection.
func (l *Ledger) Opened(host, port string, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.clients.Values() {
		if s.Client.Host == host && s.Client.Port == port && s.calledWithin(refusalLasts, now) {
			return true
		}
	}
	return false
}

// trustsTheCA reports whether the client has lately called any host over an opened connection. It needs l.mu.
func (l *Ledger) trustsTheCA(c Client, now time.Time) bool {
	return slices.ContainsFunc(l.clients.Values(), func(s *standing) bool {
		return s.Client.Address == c.Address && s.Client.User == c.User && s.Client.Hello == c.Hello && s.calledWithin(trustLasts, now)
	})
}

// Refusing lists the clients that refuse now, each with its count of refusals.
func (l *Ledger) Refusing(now time.Time) map[Client]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	refusing := map[Client]uint64{}
	for _, s := range l.clients.Values() {
		unmended := !s.Until.IsZero() && now.Sub(s.Seen) < refusalLasts
		lately := (s.Waits > 0 || s.alerts > 0) && now.Sub(s.Refused) < refusalLasts
		if unmended || lately && (s.mixed || !s.accepted.After(s.Refused)) {
			refusing[s.Client] = s.Refusals
		}
	}
	return refusing
}

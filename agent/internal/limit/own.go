package limit

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// mostAccounts bounds the accounts whose slots an agent remembers. One that is forgotten starts afresh.
const mostAccounts = 16384

// ownSlots is the agent's share of each account, for while Redis is away.
type ownSlots struct {
	mu       sync.Mutex
	epoch    time.Time
	accounts *simplelru.LRU[account, *ownAccount]
}

type ownAccount struct {
	slots
	// booked is when the last call that was told to wait will go, whoever gave it its slot. It carries
	// over between Redis and the share, so that neither gives out the same time again.
	booked micros
}

func newOwnSlots() *ownSlots {
	accounts, _ := simplelru.NewLRU[account, *ownAccount](mostAccounts, nil) // the size is positive
	return &ownSlots{epoch: time.Now(), accounts: accounts}
}

func (o *ownSlots) now() micros { return microsOf(time.Since(o.epoch)) }

func (o *ownSlots) of(key account) *ownAccount {
	a, ok := o.accounts.Get(key)
	if !ok {
		a = &ownAccount{}
		o.accounts.Add(key, a)
	}
	return a
}

func (o *ownSlots) take(asked ask) answer {
	o.mu.Lock()
	defer o.mu.Unlock()
	a, now := o.of(asked.account), o.now()
	if a.next < now && a.booked > now {
		a.next = a.booked + asked.lead + asked.interval
		a.liveNext = a.next
	}
	got := a.take(asked, now)
	if got.granted {
		a.booked = max(a.booked, now+got.pause)
	}
	return got
}

func (o *ownSlots) giveBack(asked ask, slot micros) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.of(asked.account).giveBack(asked, slot)
}

func (o *ownSlots) noteBooking(asked ask, got answer) {
	ahead := got.pause
	if !got.granted { // other calls have booked at least this far
		ahead = min(got.roomIn, asked.patience)
	}
	if ahead > 0 && (got.granted || !asked.retry) {
		o.mu.Lock()
		defer o.mu.Unlock()
		a := o.of(asked.account)
		a.booked = max(a.booked, o.now()+ahead)
	}
}

func (o *ownSlots) forgetBooking(key account) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if a, ok := o.accounts.Peek(key); ok {
		a.booked = 0
	}
}

// bookedFor is how far ahead this agent has calls waiting.
func (o *ownSlots) bookedFor(key account) micros {
	o.mu.Lock()
	defer o.mu.Unlock()
	if a, ok := o.accounts.Peek(key); ok {
		return max(a.booked-o.now(), 0)
	}
	return 0
}

// Package limit keeps the calls to each account within an API's limit: ask with Take, and
// give back with Turn.Return what was not sent.
//
// Time is cut into slots, one for each call that the rate allows. A live call books the
// next slot and waits for it. A retry takes only a slot that is about to pass unused, so
// live calls are never queued behind a backlog.
//
// The slots are in Redis. While it is away, an agent has slots of its own at its share of the rate.
package limit

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Limiter holds an agent's side of every limit. It is safe for concurrent use.
type Limiter struct {
	log     *slog.Logger
	metrics metrics
	own     *ownSlots
	census  census

	fleet    atomic.Pointer[fleetSlots] // nil while out of touch with Redis
	login    atomic.Pointer[login]
	newLogin chan struct{}
}

// New returns a limiter that works alone until Configure names a Redis and Run is called.
// It keeps the size of its share in dir, if that is not empty.
func New(log *slog.Logger, meter metric.Meter, dir string) *Limiter {
	l := &Limiter{log: log, own: newOwnSlots(), newLogin: make(chan struct{}, 1)}
	l.login.Store(&login{})
	l.census.open(dir)
	if err := l.observe(meter); err != nil {
		log.Warn("the limits' metrics are off", "error", err)
	}
	return l
}

// Request asks for one call's turn.
type Request struct {
	API       *policy.API // which has a limit
	Partition call.Partition
	Retry     bool
	Patience  time.Duration
}

// Turn is the answer to a request.
type Turn struct {
	Granted bool
	Waited  time.Duration
	RoomIn  time.Duration // if it was refused: how long until the account has a slot free

	limiter *Limiter
	fleet   *fleetSlots // nil if the slot is the agent's own
	ask     ask
	slot    micros
}

// Take waits for the call's turn. It refuses at once if that cannot come within the patience, and when ctx ends.
func (l *Limiter) Take(ctx context.Context, r Request) Turn {
	l.census.noteUse(r.API.Name)
	began := time.Now()
	for waited := time.Duration(0); ; waited = time.Since(began) {
		turn, answer := l.ask(r, max(r.Patience-waited, 0))
		pause := answer.pause.duration()
		if pause > 0 {
			sleep(ctx, pause)
		}
		if pause > 0 || waited > 0 {
			turn.Waited = time.Since(began)
		}
		if ctx.Err() != nil {
			turn.Return()
			return turn
		}
		if turn.Granted || pause == 0 {
			l.metrics.count(ctx, r, turn)
			return turn
		}
	}
}

func (l *Limiter) ask(r Request, patience time.Duration) (Turn, answer) {
	a := ask{account: account{r.API.Name, r.Partition}, retry: r.Retry, patience: microsOf(patience)}
	if fleet := l.fleet.Load(); fleet != nil {
		a.pace = paceOf(r.API.Limit, 1)
		if got, ok := fleet.take(a, l.own.bookedFor(a.account)); ok {
			l.own.noteBooking(a, got)
			return got.turn(l, fleet, a), got
		}
	}
	a.pace = paceOf(r.API.Limit, l.census.sharers(r.API.Name))
	got := l.own.take(a)
	return got.turn(l, nil, a), got
}

// Return gives back a turn whose call was not sent. Only the first call counts.
func (t *Turn) Return() {
	if !t.Granted {
		return
	}
	t.Granted = false
	t.limiter.own.forgetBooking(t.ask.account)
	if t.fleet != nil {
		t.fleet.giveBack(t.ask, t.slot)
	} else {
		t.limiter.own.giveBack(t.ask, t.slot)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
}

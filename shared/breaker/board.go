package breaker

import "time"

// Board is the fleet's breakers as Redis last showed them. Only its Partitions are ever modified.
type Board struct {
	Epoch      string
	Born       Millis // when the epoch began
	Overrides  map[Name]Override
	Partitions *Partitions
	Clock      Clock
	At         Millis    // when Redis showed it
	Received   time.Time // orders the boards of one process

	views                map[Name]View // of APIs
	apisAt, partitionsAt position
	overrode             int64
}

// View returns a breaker, which is closed if Redis knows nothing of it.
func (b *Board) View(name Name) View {
	if api, partition, ok := name.Split(); ok {
		return b.Partitions.View(api, partition)
	}
	if v, ok := b.views[name]; ok {
		return v
	}
	return View{State: Closed}
}

func (b *Board) follows(other *Board) bool {
	return b.Epoch == other.Epoch && b.At >= other.At && b.overrode >= other.overrode &&
		b.apisAt.Version >= other.apisAt.Version && b.partitionsAt.Version >= other.partitionsAt.Version
}

// Override is a person's hold on a breaker. The one with the latest Since wins.
// Clearing stores one with no Until, so that a missing override never means a cleared one.
type Override struct {
	State State  `json:"state"`
	Since Millis `json:"since"`
	Until Millis `json:"until"`
}

// Active reports whether the override is in force.
func (o Override) Active(now Millis) bool { return now < o.Until }

// Clock reads another clock from this process's monotonic one.
type Clock struct {
	at    time.Time
	reads time.Duration // since the Unix epoch, at that moment
}

// LocalClock starts at the wall clock's time, and does not follow its steps.
func LocalClock() Clock {
	now := time.Now()
	return Clock{at: now, reads: time.Duration(now.UnixNano())}
}

// Now is the clock's present reading.
func (c Clock) Now() Millis { return Millis((c.reads + time.Since(c.at)).Milliseconds()) }

// Millis is the clock's reading at t, or 0 for the zero time.
func (c Clock) Millis(t time.Time) Millis {
	if t.IsZero() {
		return 0
	}
	return Millis((c.reads + t.Sub(c.at)).Milliseconds())
}

// Time is the moment at which the clock reads m.
func (c Clock) Time(m Millis) time.Time { return c.at.Add(m.Duration() - c.reads) }

// observe takes in that the other clock showed reading between sent and received.
// It moves no further than it must, so a slow reply does not spoil a good estimate.
func (c Clock) observe(sent, received time.Time, reading time.Duration) Clock {
	estimate := c.reads + received.Sub(c.at)
	return Clock{at: received, reads: min(max(estimate, reading), reading+received.Sub(sent))}
}

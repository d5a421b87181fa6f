package schedule

import (
	"maps"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// rests are those of lua/pace.lua, by strikes.
var rests = []time.Duration{0, 3 * time.Second, 15 * time.Second, 75 * time.Second, 375 * time.Second, 1875 * time.Second, 24 * time.Hour}

const (
	mostDoubtfulStrikes = 3
	largestStandby      = 256
	standbyIdle         = 10 * time.Second
)

// Standby paces one collector's retries from its own memory, for as long as Redis evicts all that it is given.
// Its rules are a more cautious form of the scripts'.
type Standby struct {
	mu         sync.Mutex
	partitions map[model.Account]*window
	apis       map[string]*window
}

type window struct {
	size, least int
	flights     map[uuid.UUID]time.Time // by when each runs out
	silent      int                     // strikes, and before them the silences that are forgiven
	struckAt    time.Time
	restUntil   time.Time
	heldUntil   time.Time
	busyAt      time.Time
}

func (w *window) room(now time.Time) int {
	if now.Before(w.restUntil) || now.Before(w.heldUntil) {
		return 0
	}
	return max(w.size-len(w.flights), 0)
}

func (w *window) answered() {
	w.size, w.silent, w.restUntil = min(max(w.size+1, w.least), largestStandby), 0, time.Time{}
}

// unanswered counts a silence. Past those that are forgiven, the calls that were out together are one strike.
func (w *window) unanswered(l Landing, forgiven int, now time.Time) {
	if w.silent > forgiven && now.Add(-l.Age).Before(w.struckAt) {
		return
	}
	if w.silent++; w.silent > forgiven {
		rank := min(w.silent-forgiven, len(rests))
		if l.Sign == Doubtful {
			rank = min(rank, mostDoubtfulStrikes)
		}
		w.size, w.struckAt, w.restUntil = 1, now, now.Add(rests[rank-1])
	}
}

func (s *Standby) windows(account model.Account) (partition, api *window) {
	if s.partitions[account] == nil {
		s.partitions[account] = &window{size: 1, least: Handful, flights: map[uuid.UUID]time.Time{}}
	}
	if s.apis[account.API] == nil {
		s.apis[account.API] = &window{size: Opening, least: Opening, flights: map[uuid.UUID]time.Time{}}
	}
	return s.partitions[account], s.apis[account.API]
}

// Room is how many more calls of a partition may be in flight.
func (s *Standby) Room(account model.Account) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	partition, api := s.windows(account)
	now := time.Now()
	return min(partition.room(now), api.room(now))
}

// Take counts calls as in flight, as Lease does.
func (s *Standby) Take(account model.Account, ids []uuid.UUID, life time.Duration) {
	s.depart([]Departure{{Account: account, Claims: ids}}, life)
}

func (s *Standby) depart(departures []Departure, life time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, d := range departures {
		partition, api := s.windows(d.Account)
		for _, w := range []*window{partition, api} {
			for _, id := range d.Leased {
				delete(w.flights, id)
			}
			for _, id := range d.Claims {
				w.flights[id], w.busyAt = now.Add(life), now
			}
		}
	}
}

func (s *Standby) report(byAccount map[model.Account]News) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for account, news := range byAccount {
		partition, api := s.windows(account)
		for _, l := range news.Landings {
			delete(partition.flights, l.ClaimID)
			delete(api.flights, l.ClaimID)
			switch l.Sign {
			case Unsent:
			case Answered:
				partition.answered()
				api.answered()
			case Refused:
				partition.size = max(partition.size-2, 1)
			case Doubtful, Stranded:
				if partition.silent == 0 {
					api.unanswered(l, Opening/2, now)
				}
				partition.unanswered(l, 0, now)
			}
		}
		if until := now.Add(min(max(news.RetryAfter, news.Limited), longestHold)); until.After(now) && until.After(partition.heldUntil) {
			partition.size, partition.heldUntil = 1, until
		}
	}
}

func (s *Standby) tookWrite(account model.Account) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range []*window{s.partitions[account], s.apis[account.API]} {
		if w != nil && w.silent > 0 {
			w.answered()
		}
	}
}

// forget drops the flights that have run out, and the windows that are idle and hold nothing back.
func (s *Standby) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	spent := func(w *window) bool {
		maps.DeleteFunc(w.flights, func(_ uuid.UUID, until time.Time) bool { return now.After(until) })
		idle := len(w.flights) == 0 && now.Sub(w.busyAt) > standbyIdle && now.After(w.heldUntil)
		return idle && (w.silent == 0 || now.Sub(w.busyAt) > 2*rests[len(rests)-1])
	}
	maps.DeleteFunc(s.partitions, func(_ model.Account, w *window) bool { return spent(w) })
	maps.DeleteFunc(s.apis, func(_ string, w *window) bool { return spent(w) })
}

package dispatch

import (
	"maps"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
)

// forgetAfter outlasts the moments in which an agent's errands are not known to be running.
const forgetAfter = 10 * time.Second

// flights remembers whose window each of this collector's claims is in, so that it can be renewed there.
type flights struct {
	mu      sync.Mutex
	byClaim map[uuid.UUID]flight
}

type flight struct {
	account model.Account
	seenAt  time.Time
}

func (f *flights) add(departures []schedule.Departure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	for _, d := range departures {
		for _, claim := range d.Claims {
			f.byClaim[claim] = flight{d.Account, now}
		}
	}
}

// renewals returns the flights of the claims that are running, and forgets those that have long not been.
func (f *flights) renewals(running map[string][]uuid.UUID) (renewals []schedule.Departure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	byAccount, now := map[model.Account][]uuid.UUID{}, time.Now()
	for _, claims := range running {
		for _, claim := range claims {
			if known, ok := f.byClaim[claim]; ok {
				f.byClaim[claim], byAccount[known.account] = flight{known.account, now}, append(byAccount[known.account], claim)
			}
		}
	}
	maps.DeleteFunc(f.byClaim, func(_ uuid.UUID, known flight) bool { return now.Sub(known.seenAt) > forgetAfter })
	for account, claims := range byAccount {
		renewals = append(renewals, schedule.Departure{Account: account, Claims: claims})
	}
	return renewals
}

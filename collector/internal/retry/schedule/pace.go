package schedule

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// longestHold bounds how long one Retry-After holds all of a partition's retries. Its own call waits the whole of it.
// Limit: how long a Retry-After or a spent quota holds a partition's other retries.
const longestHold = time.Hour

// Departure is what became of one partition's leased calls.
type Departure struct {
	Account model.Account
	Leased  []uuid.UUID
	Claims  []uuid.UUID // made for some of them
	Dropped int         // how many proved not to need sending now
}

// Depart turns leased calls into the flights of the claims made for them, and gives back the rate of the rest.
// With nothing leased it renews flights, which run out soon after their agent or collector is gone.
func (s *Schedule) Depart(ctx context.Context, departures []Departure, life time.Duration) error {
	if standby := s.Standby(); standby != nil {
		standby.depart(departures, life)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	runs := make([]invocation, len(departures))
	for i, d := range departures {
		args := []any{string(d.Account.Partition), life.Milliseconds(), d.Dropped, len(d.Leased)}
		for _, id := range slices.Concat(d.Leased, d.Claims) {
			args = append(args, string(id[:]))
		}
		runs[i] = invocation{d.Account.API, args}
	}
	_, err := s.runAll(ctx, departScript, runs)
	return err
}

// Sign is what the end of a flight says of the API.
type Sign string

const (
	Unsent   Sign = "unsent"   // nothing, and it spends no rate
	Answered Sign = "answered" // the API dealt with the call, whether or not it accepted it
	Refused  Sign = "refused"  // it is busy or down, and has done no harm
	Doubtful Sign = "doubtful" // it hung on a call that is safe to repeat, or broke on one that is not
	Stranded Sign = "stranded" // it hung on a call that now needs a person
)

// Landing is the end of one flight.
type Landing struct {
	ClaimID uuid.UUID
	Sign    Sign
	Age     time.Duration // since the claim
}

// News is what has been learnt of one partition.
type News struct {
	Landings   []Landing
	RetryAfter time.Duration // holds every retry but those that a person asks for singly
	Limited    time.Duration // the same, since the API's limit has no room
}

// Report adjusts the pace of each partition. It does not fail: flights run out by themselves.
func (s *Schedule) Report(ctx context.Context, byAccount map[model.Account]News) {
	if standby := s.Standby(); standby != nil {
		standby.report(byAccount)
	}
	if len(byAccount) > 0 && s.report(ctx, byAccount) == nil {
		s.Wake()
	}
}

func (s *Schedule) report(ctx context.Context, byAccount map[model.Account]News) error {
	ctx, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	var runs []invocation
	for account, news := range byAccount {
		args := []any{string(account.Partition), min(news.RetryAfter, longestHold).Milliseconds(), news.Limited.Milliseconds()}
		for _, landing := range news.Landings {
			args = append(args, string(landing.ClaimID[:]), string(landing.Sign), landing.Age.Milliseconds())
		}
		runs = append(runs, invocation{account.API, args})
	}
	_, err := s.runAll(ctx, reportScript, runs)
	return err
}

// NoteLiveWrite tells of a write that a partition has just taken from an application, and so ends its rest and its API's.
// It does not block.
func (s *Schedule) NoteLiveWrite(account model.Account) {
	if _, noted := s.writes.Load(account); !noted {
		s.writes.Store(account, true)
	}
}

func (s *Schedule) reportLiveWrites(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	byAPI := map[string][]any{}
	for key := range s.writes.Range {
		s.writes.Delete(key)
		account := key.(model.Account)
		s.standby.tookWrite(account)
		byAPI[account.API] = append(byAPI[account.API], string(account.Partition))
	}
	var runs []invocation
	for api, partitions := range byAPI {
		for part := range slices.Chunk(partitions, itemsAScript) {
			runs = append(runs, invocation{api, part})
		}
	}
	_, err := s.runAll(ctx, writesScript, runs)
	return err
}

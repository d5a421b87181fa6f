package lifecycle_test

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/storytest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func inChain(place int) func(*model.Origin) {
	return func(o *model.Origin) {
		o.OrderKey, o.Place, o.Cause = call.Hash{1}, call.Place(place), call.CauseInOrder
	}
}

// link is one call of a simulated chain. Its index is its true place.
type link struct {
	*storytest.Story
	arrived, lost, unmarked bool
	flying                  []model.Claim
}

// simulation plays agents, an API and people at random against the rules.
type simulation struct {
	*testing.T
	dice   *rand.Rand
	policy *policy.Policy
	links  []*link
	now    time.Time
	latest int // the last link to have been sent
}

func (s *simulation) history(l *link) *lifecycle.History {
	facts := slices.Concat(l.Facts, l.Facts[s.dice.IntN(len(l.Facts)):]) // with repeats, in any order
	s.dice.Shuffle(len(facts), func(i, j int) { facts[i], facts[j] = facts[j], facts[i] })
	h, _ := lifecycle.Fold(facts)
	return &h
}

func (s *simulation) behind(i int) bool {
	var ahead []order.Sighting
	known := map[order.Mark]*lifecycle.History{}
	for _, l := range s.links[:i] {
		h := s.history(l)
		if l.arrived {
			known[h.Mark()] = h
		}
		if seen := (order.Sighting{Mark: h.Mark(), InSpool: !l.arrived}); !l.unmarked {
			if l.lost {
				seen.Silence = time.Hour
			}
			ahead = append(ahead, seen)
		}
	}
	wait, void := lifecycle.Obstacle(ahead, known, lifecycle.LongestPatience, s.now)
	for _, mark := range void {
		s.links[mark.Place].unmarked = true
	}
	return wait != nil
}

// look does for one call what a collector would.
func (s *simulation) look(i int) {
	l := s.links[i]
	h := s.history(l)
	if !l.arrived || !h.Open() {
		return
	}
	switch next := lifecycle.Decide(h, s.policy, s.now); {
	case next.Fact != nil:
		l.Add(next.Fact)
	case h.AwaitsTurn() && !s.behind(i):
		l.Add(h.Turn(true, s.now.Add(time.Duration(s.dice.IntN(20)-10)*time.Second)))
	case next.Send:
		require.GreaterOrEqual(s, i, s.latest, "a call is sent after a later one")
		for _, earlier := range s.links[:i] {
			e := earlier.History()
			underWay := slices.ContainsFunc(earlier.flying, func(c model.Claim) bool { return s.now.Before(c.Expires) })
			require.True(s, earlier.lost || earlier.arrived && !e.Open() && !underWay, "a call is sent before an earlier one has ended")
		}
		claim := h.Claim("shop", s.now, s.now.Add(time.Minute))
		l.Add(claim)
		l.flying, s.latest = append(l.flying, claim), i
	}
}

func (s *simulation) answer(l *link, outcome call.Outcome) {
	if len(l.flying) > 0 {
		l.Add(model.Result{Stamp: model.Stamp{Key: l.Key, At: s.now}, ClaimID: l.flying[0].ClaimID, Verdict: model.Verdict{Outcome: outcome}})
		l.flying = l.flying[1:]
	}
}

func TestAChainKeepsItsOrderAndDrains(t *testing.T) {
	p := storytest.Policy(t, "backoff: {initial: 1s, max: 2s}, max_retries: 3")
	for seed := range uint64(300) {
		s := &simulation{T: t, dice: rand.New(rand.NewPCG(seed, 14)), policy: p, now: time.Now(), links: make([]*link, 5)}
		for _, i := range s.dice.Perm(len(s.links)) { // so that ids say nothing of the order
			method := []string{http.MethodPost, http.MethodPut}[s.dice.IntN(2)]
			s.links[i] = &link{Story: storytest.Promised(method, call.NotSent, inChain(i))}
		}
		for range 200 {
			i := s.dice.IntN(len(s.links))
			switch l, roll := s.links[i], s.dice.IntN(100); {
			case roll < 15:
				l.arrived = !l.lost
			case roll < 16:
				l.lost = !l.arrived
			case roll < 18 && l.arrived:
				l.Add(model.Cancel{Stamp: model.Stamp{Key: l.Key, At: s.now}})
			case roll < 28:
				s.answer(l, call.Outcomes[s.dice.IntN(len(call.Outcomes))])
			case roll < 36:
				s.now = s.now.Add(time.Duration(s.dice.IntN(50)) * time.Second)
			default:
				s.look(i)
			}
		}
		for i, l := range s.links {
			l.arrived = !l.lost
			for range 8 {
				s.answer(l, call.Delivered)
				s.now = s.now.Add(time.Minute)
				s.look(i)
			}
			if h := l.History(); h.Open() && h.Last.Outcome == call.Unauthorized {
				l.Add(model.Cancel{Stamp: model.Stamp{Key: l.Key, At: s.now}}) // it waits for a person
			}
			require.True(t, l.lost || !l.History().Open(), "seed %d: call %d is stuck", seed, i)
		}
	}
}

func TestALateResultDoesNotBringAnOrderedCallBack(t *testing.T) {
	p, s := storytest.Policy(t, "order_by: [url]"), storytest.Promised(http.MethodPost, call.NotSent, inChain(1))
	require.Equal(t, "retrying/in_order", s.After(time.Hour, p))
	require.Equal(t, "send", s.Add(s.History().Turn(true, s.Now)).After(0, p))
	claim := s.Claim()
	require.Equal(t, "failed/unsafe_to_repeat", s.After(time.Hour, p))
	require.Equal(t, "failed/in_order", s.Result(claim, call.Transient).After(0, p))
	s.Request(false)
	require.Equal(t, "retrying/in_order", s.After(0, p), "a person's retry waits for its turn")
}

func TestWhoMayFollowInARun(t *testing.T) {
	p := storytest.Policy(t, "idempotency: {header: Key}")
	api := p.API("crm")
	history := func(method string, outcome call.Outcome, changes ...func(*model.Origin)) *lifecycle.History {
		return storytest.Promised(method, outcome, append(changes, inChain(1))...).History()
	}
	keyless, keyed, put := history("POST", call.NotSent), history("POST", call.NotSent, storytest.Keyed), history("PUT", call.NotSent)
	now := time.Now().Add(time.Second)
	require.True(t, keyless.MayFollow(7, p, api, now))
	require.False(t, keyless.MayFollow(8, p, api, now), "a lost agent would leave too many to a person")
	require.True(t, keyed.MayFollow(100, p, api, now))
	require.False(t, history("PUT", call.Unknown).MayFollow(1, p, api, now))
	require.Equal(t, []bool{false, false, true}, []bool{keyless.AppliedAgain(api), keyed.AppliedAgain(api), put.AppliedAgain(api)})
}

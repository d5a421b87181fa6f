package retry

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func policyWith(t testing.TB, retry string) *policy.Policy {
	text := "version: 1\napis: [{name: crm, match: ['http://127.0.0.1:1/*'], retry: {mode: fail_and_queue, " + retry + "}}]"
	p, err := policy.Parse("policy.yaml", []byte(text), func(string) (string, bool) { return "", false })
	require.NoError(t, err)
	return p
}

// story builds the facts of one call, a second apart.
type story struct {
	key   store.Key
	now   time.Time
	facts []store.Fact
}

func promised(method string, outcome call.Outcome) *story {
	id := call.NewID()
	s := &story{key: store.Key{ID: id, Workload: "shop"}, now: call.CreatedAt(id).Add(-time.Second)}
	return s.add(store.Fact{Kind: store.FactOrigin, API: "crm", Method: method, Outcome: outcome, Automatic: true})
}

func (s *story) add(f store.Fact) *story {
	s.now = s.now.Add(time.Second)
	f.Key, f.At = s.key, s.now
	s.facts = append(s.facts, f)
	return s
}

func (s *story) history() *history {
	h, _ := fold(s.facts)
	return &h
}

func (s *story) claim() uuid.UUID {
	h, ref := s.history(), uuid.New()
	s.add(store.Fact{Kind: store.FactClaim, Ref: ref, Round: h.round, Attempt: h.retries + 1, Sender: "shop", Until: s.now.Add(time.Minute)})
	return ref
}

func (s *story) attempt(outcome call.Outcome) *story {
	return s.add(store.Fact{Kind: store.FactResult, Ref: s.claim(), Outcome: outcome})
}

func (s *story) request(allowDuplicate bool) uuid.UUID {
	h, ref := s.history(), uuid.New()
	s.add(store.Fact{Kind: store.FactRequest, Ref: ref, Round: h.nextRound, AllowDuplicate: allowDuplicate, Automatic: h.open() && h.automatic})
	return ref
}

// after lets time pass and records what the rules conclude. It returns "send", or the state and reason.
func (s *story) after(wait time.Duration, p *policy.Policy) string {
	s.now = s.now.Add(wait)
	for {
		h := s.history()
		state, reason := h.state()
		if !h.open() {
			return string(state) + "/" + string(reason)
		}
		switch next := decide(h, p, s.now); {
		case next.fact != nil:
			s.add(*next.fact)
		case next.send:
			return "send"
		default:
			return string(state) + "/" + string(next.reason)
		}
	}
}

// randomStory has races, late results, ties in time, and repeats that differ in their time.
func randomStory(dice *rand.Rand) *story {
	s := promised("POST", call.Transient)
	refs := []uuid.UUID{uuid.New()}
	for range dice.IntN(14) {
		ref, round := refs[dice.IntN(len(refs))], uint32(dice.IntN(int(s.history().nextRound)))
		switch dice.IntN(12) {
		case 0, 1, 2:
			refs = append(refs, s.claim())
		case 3, 4:
			s.add(store.Fact{Kind: store.FactResult, Ref: ref, Outcome: call.Outcomes[dice.IntN(len(call.Outcomes))], Status: uint16(200 + dice.IntN(400))})
		case 5:
			s.add(store.Fact{Kind: store.FactRelease, Ref: ref})
		case 6:
			s.add(store.Fact{Kind: store.FactLapse, Ref: ref})
		case 7:
			refs = append(refs, s.request(dice.IntN(2) == 0))
		case 8:
			s.add(store.Fact{Kind: store.FactWithdraw, Ref: ref})
		case 9:
			s.add(store.Fact{Kind: store.FactCancel, Round: round})
		case 10:
			s.add(store.Fact{Kind: store.FactEnd, Round: round, Ref: ref, State: call.MaxedOut, Reason: call.ReasonMaxAge})
		case 11:
			s.add(s.facts[dice.IntN(len(s.facts))])
		}
		s.now = s.now.Add(-time.Duration(dice.IntN(2)) * time.Second)
	}
	return s
}

func scrambled(dice *rand.Rand, facts []store.Fact) []store.Fact {
	out := append([]store.Fact(nil), facts...)
	for range dice.IntN(len(facts) + 1) {
		out = append(out, facts[dice.IntN(len(facts))])
	}
	dice.Shuffle(len(out), func(i, j int) { out[i], out[j] = out[j], out[i] })
	return out
}

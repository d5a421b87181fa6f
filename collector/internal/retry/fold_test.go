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

func TestOrderAndRepeatsNeverChangeTheFold(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	states := map[call.State]bool{}
	for range 1000 {
		s := randomStory(dice)
		got, _ := fold(scrambled(dice, s.facts))
		require.Equal(t, s.history(), &got)
		state, _ := got.state()
		states[state] = true
	}
	require.Len(t, states, 4, "the stories reach success, retrying, cancelled and maxed_out")
}

func TestADeliveryAlwaysWins(t *testing.T) {
	s := promised("POST", call.Transient)
	ref := s.claim()
	s.add(store.Fact{Kind: store.FactCancel}).add(store.Fact{Kind: store.FactLapse, Ref: ref})
	require.Equal(t, "cancelled/cancelled", s.after(0, policyWith(t, "")))
	s.add(store.Fact{Kind: store.FactResult, Ref: ref, Outcome: call.Delivered})
	require.Equal(t, "success/", s.after(0, policyWith(t, "")))
}

func TestALapsedClaimIsUnknownUntilItsResultArrives(t *testing.T) {
	p, s := policyWith(t, ""), promised("POST", call.Transient)
	ref := s.claim()
	require.Equal(t, "retrying/sending", s.after(0, p))
	require.Equal(t, "failed/unsafe_to_repeat", s.after(time.Hour, p))
	s.add(store.Fact{Kind: store.FactResult, Ref: ref, Outcome: call.NotSent})
	require.Equal(t, "send", s.after(time.Hour, p))
}

func TestAnUnknownIsNotErasedAndAKeyProtectsOnlyWithinItsTTL(t *testing.T) {
	p, s := policyWith(t, "idempotency: {header: Key, ttl: 2h}"), promised("POST", call.Unknown)
	s.facts[0].Keyed = true
	s.attempt(call.Transient)
	require.Equal(t, "send", s.after(time.Hour, p))
	require.Equal(t, "failed/unsafe_to_repeat", s.after(59*time.Minute, p), "the attempt could end after the key does")
}

func TestWaitingAndRefusedCredentialsUseNoAttempt(t *testing.T) {
	p, s := policyWith(t, "max_retries: 1, refresh_headers: [Authorization]"), promised("POST", call.Transient)
	s.add(store.Fact{Kind: store.FactRelease, Ref: s.claim(), Cause: call.CauseBreakerOpen}).attempt(call.Unauthorized)
	require.Equal(t, "send", s.after(time.Hour, p))
	require.Equal(t, "maxed_out/max_retries", s.attempt(call.Transient).after(0, p))
}

func TestARequestReopensACallForOneSend(t *testing.T) {
	p, s := policyWith(t, "max_age: 1h"), promised("POST", call.Transient)
	require.Equal(t, "maxed_out/max_age", s.after(2*time.Hour, p))
	ref := s.request(false)
	require.Equal(t, "send", s.after(0, p))
	require.Equal(t, "maxed_out/max_age", s.add(store.Fact{Kind: store.FactWithdraw, Ref: ref}).after(0, p))
	s.request(false)
	require.Equal(t, "failed/manual_retry_failed", s.attempt(call.Transient).after(0, p))
}

func TestACallThatWillNotOpenEndsVisibly(t *testing.T) {
	p, s := policyWith(t, ""), promised("POST", call.Transient)
	for range unsealableLimit {
		require.Equal(t, "send", s.after(time.Hour, p))
		s.add(store.Fact{Kind: store.FactRelease, Ref: s.claim(), Cause: call.CauseUnsealable})
	}
	require.Equal(t, "failed/unsealable", s.after(0, p))
	s.request(false)
	require.Equal(t, "send", s.after(0, p), "a person can try again once the key is back")
}

func TestACallWaitsForItsAPIToReturnToThePolicy(t *testing.T) {
	s := promised("POST", call.Transient)
	require.Equal(t, "retrying/unlisted", s.after(time.Hour, policy.Empty()))
	require.Equal(t, "send", s.after(0, policyWith(t, "")))
}

func TestThreeRetriesExample(t *testing.T) {
	p, err := policy.Load("../../../examples/three-retries.yaml")
	require.NoError(t, err)
	s := promised("POST", call.Transient)
	s.facts[0].API = p.APIs[0].Name
	for _, wait := range []time.Duration{15 * time.Minute, 30 * time.Minute, time.Hour} {
		require.Equal(t, "retrying/backoff", s.after(wait-time.Second, p))
		require.Equal(t, "send", s.after(time.Second, p))
		s.attempt(call.Transient)
	}
	require.Equal(t, "maxed_out/max_retries", s.after(0, p))
}

func TestJitterSpreadsWithinItsBounds(t *testing.T) {
	b, dice := policy.Backoff{Initial: 10 * time.Second, Factor: 2, Max: 100 * time.Second, Jitter: 0.2}, rand.NewChaCha8([32]byte{})
	least, most := time.Hour, time.Duration(0)
	for range 500 {
		wait := backoff(b, uuid.Must(uuid.NewRandomFromReader(dice)), 5000)
		least, most = min(least, wait), max(most, wait)
	}
	require.InDelta(t, 80.5, least.Seconds(), 0.5)
	require.InDelta(t, 119.5, most.Seconds(), 0.5)
}

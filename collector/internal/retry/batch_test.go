package retry

import (
	"net/http"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/seal"
)

func TestAKeyInAnotherHeaderProtectsNothing(t *testing.T) {
	ring, err := seal.ParseRing([]byte(seal.NewRingLine()))
	require.NoError(t, err)
	p := policyWith(t, "idempotency: {header: Idempotency-Key}")
	b := batch{Engine: &Engine{Options: Options{Fleet: fleet.New(fleet.Options{Ring: ring})}, now: time.Now}, api: p.API("crm"), queue: crmQueue}
	keyedBy := func(s *story, header string) *candidate {
		s.facts[0].Keyed = true
		sealed, err := ring.For("shop").Seal(s.key.ID, &seal.Request{Header: http.Header{header: {"1"}}})
		require.NoError(t, err)
		return &candidate{history: *s.history(), envelope: store.Envelope{Sealed: sealed}}
	}
	stale := promised("POST", call.Unknown)
	current, neverApplied := keyedBy(promised("POST", call.Unknown), "Idempotency-Key"), keyedBy(promised("POST", call.Transient), "Request-Id")
	require.Equal(t, []*candidate{current, neverApplied}, b.dropUnkeyed([]*candidate{current, keyedBy(stale, "Request-Id"), neverApplied}))

	require.Equal(t, "failed/unsafe_to_repeat", stale.add(b.added[0]).after(0, p))
	require.ErrorIs(t, stale.history().admit(Ask{}, store.Original{HasSealed: true}, b.api, time.Now()), ErrUnsafe)
}

func TestPatchesGoInOrderUnlessAPutReplacesThem(t *testing.T) {
	var due []*candidate
	for _, method := range []string{"PATCH", "PATCH", "PUT", "PATCH"} {
		due = append(due, &candidate{history: *promised(method, call.Transient).history(), envelope: store.Envelope{URL: "/c/1"}})
	}
	require.Same(t, due[0], firstToGo([]*candidate{due[1], due[0]}, nil)["/c/1"])
	require.Same(t, due[2], firstToGo(due, nil)["/c/1"])
	require.Same(t, due[3], firstToGo([]*candidate{due[0], due[3]}, map[string]uuid.UUID{"/c/1": due[2].origin.ID})["/c/1"])
}

func TestAReleaseOutlastsAnOutageAndVoidsThePresumedAttempt(t *testing.T) {
	r, s, ctx := newRig(t, "max_retries: 1, allow_duplicates: true"), promised("POST", call.Transient), t.Context()
	r.receive(promisedRow(s.key.ID))
	s.claim()
	claim := s.facts[1]
	r.now = func() time.Time { return time.Now().Add(time.Hour) }
	require.NoError(t, r.record(ctx, []store.Fact{claim}))
	const shown = "SELECT concat(state, ' ', toString(assumeNotNull((SELECT count() FROM attempts)))) FROM calls"
	require.Equal(t, "maxed_out 2", r.value(shown))

	require.NoError(t, r.conn.Exec(ctx, "RENAME TABLE facts TO away"))
	b := batch{Engine: r.Engine, added: []store.Fact{release(claim, call.CauseAgentBusy, r.now(), 0)}}
	require.Error(t, b.finish(ctx))
	require.Error(t, r.storeUnstored(ctx))
	require.NoError(t, r.conn.Exec(ctx, "RENAME TABLE away TO facts"))
	require.NoError(t, r.storeUnstored(ctx))
	require.Equal(t, "retrying 1", r.value(shown))
	attempts, err := r.Store.Attempts(ctx, s.key, true)
	require.NoError(t, err)
	require.Len(t, attempts, 1)
}

func TestAQueueWaitsWhileItsWorkloadIsLeftOutOfTheAPI(t *testing.T) {
	e, api := &Engine{Options: Options{Fleet: fleet.New(fleet.Options{})}}, *policyWith(t, "").API("crm")
	api.Workloads = []string{"billing"}
	hold, _ := e.route(crmQueue, &api)
	require.Equal(t, call.ReasonUnlisted, hold.Reason)

	api.Retry.Via = "relay"
	_, sender := e.route(crmQueue, &api)
	require.Equal(t, "relay", sender)
}

func TestAnAgentThatAlwaysDeclinesIsAskedLessOften(t *testing.T) {
	p, s := policyWith(t, "backoff: {initial: 1ms}"), promised("POST", call.Transient)
	for range 20 {
		s.add(store.Fact{Kind: store.FactRelease, Ref: s.claim(), Cause: call.CauseAgentBusy})
	}
	require.Equal(t, "retrying/backoff", s.after(20*time.Second, p))
	require.Equal(t, "send", s.after(10*time.Second, p))
}

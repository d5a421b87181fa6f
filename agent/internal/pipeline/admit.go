package pipeline

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/agent/internal/gate"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// askPatience is how long a twin waits to hear of its first. After that, the promise stands.
// Limit: a twin's wait for the collector to say what became of its first.
const askPatience = 500 * time.Millisecond

// admit reports whether the call may go out: it must not race the retry of its twin, and must pass the gate.
func (l *live) admit(ctx context.Context) bool {
	for l.twin.Owed {
		result := l.askAboutFirst(ctx)
		state := call.State(result.GetState())
		waiting := state == "" || state == call.Retrying
		switch kin := l.judgeKinship(ctx, state); {
		case kin == ownWrite:
			l.pipeline.twins.Close(l.twin)
			l.findTwin()
			continue
		case kin == maybeTwin && (waiting || state == call.Success), call.Reason(result.GetReason()) == call.ReasonMaybeDuplicate:
			l.refuseMaybeTwin(ctx)
			return false
		}
		if waiting {
			l.unheard = result == nil
			return l.admitBesideFirst(ctx)
		}
		if l.answerFromFirst(result) {
			return false
		}
		l.findTwin() // that operation is over
	}
	l.maybeApplied = l.twin.MaybeApplied
	return l.hasTurn(ctx) && l.passGate(ctx)
}

// passGate asks the gate, and notes its refusal.
func (a *attempt) passGate(ctx context.Context) bool {
	if a.Record.API == otherHosts {
		return true // unrelated hosts must not share a breaker
	}
	permit, refusal := a.acquire(ctx)
	if refusal != nil {
		a.Outcome, a.Cause, a.RetryAfter = call.NotSent, refusal.Cause, refusal.RetryAfter
		a.partitionOpen = refusal.OfPartition
		return false
	}
	a.permit, a.holding, a.WouldRefuse = permit, true, permit.WouldRefuse
	return true
}

func (a *attempt) acquire(ctx context.Context) (gate.Permit, *gate.Refusal) {
	if len(a.API.PartitionBy) > 0 && !a.Unlisted {
		return a.pipeline.gate.AcquirePartition(ctx, a.API.Whole(), a.Partition)
	}
	return a.pipeline.gate.Acquire(ctx, a.Record.API, a.API.Whole(), a.Unlisted)
}

// askAboutFirst returns nil if the collector cannot say.
func (l *live) askAboutFirst(ctx context.Context) *control.CallResult {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	result, err := l.pipeline.collector.Result(ctx, &control.ResultRequest{CallId: l.twin.First[:], ForTwin: true})
	if err != nil {
		l.pipeline.log.Debug("a twin was answered without news of its first", "call", l.ID, "error", err)
	}
	return result
}

// admitBesideFirst lets the twin of a waiting call go out only if the API would apply the two once.
func (l *live) admitBesideFirst(ctx context.Context) bool {
	if !l.appliedOnce() {
		l.Outcome, l.Cause = call.NotSent, call.CauseDuplicate
		return false
	}
	l.maybeApplied = true // the scheduler may have sent it a moment ago
	return l.hasTurn(ctx) && l.passGate(ctx)
}

// appliedOnce leaves out a key that the agent added, which is each call's own, and allow_duplicates, which only accepts doubles.
func (l *live) appliedOnce() bool {
	return call.Repeat{
		Method: l.Method,
		Keyed:  hasKey(l.API, l.request.Header) && l.addedKey == "",
		Age:    time.Since(l.twin.Began) + l.API.Retry.Timeout,
		KeyTTL: l.API.Retry.Idempotency.TTL,
	}.Safe()
}

// answerFromFirst answers the twin of a call that has ended, unless it is free to go out as a new one.
func (l *live) answerFromFirst(first *control.CallResult) (answered bool) {
	delivered := call.State(first.GetState()) == call.Success
	switch {
	case l.callerLeft(): // a reply must not be spent on a caller that has left
		l.Outcome, l.Cause = call.NotSent, call.CauseDuplicate
		return true
	case !delivered && first.GetMaybeApplied() && !l.appliedOnce() && !l.API.Retry.AllowDuplicates:
		l.refuseTwin("This call repeats one that may have been applied, so a person must decide")
		return true
	case !l.pipeline.twins.Close(l.twin) || !delivered || !first.GetByRetry() || call.Idempotent(l.Method):
		return false
	}
	id, _ := uuid.FromBytes(first.GetCallId()) // a bad id opens nothing
	switch reply, err := l.config.keys.OpenReply(id, first.GetSealedReply()); {
	case err == nil:
		l.inPlace = replayed(reply)
	case l.appliedOnce():
		return false // the API will repeat its reply
	default:
		l.refuseTwin("This call repeats one that has been delivered, whose reply could not be kept")
	}
	l.Outcome, l.Cause = call.NotSent, call.CauseReplayed
	return true
}

func (l *live) refuseTwin(title string) {
	l.Outcome, l.Cause = call.NotSent, call.CauseDuplicate
	l.inPlace = Problem{
		Status: http.StatusConflict, Title: title, Cause: call.CauseDuplicate, ProxyError: "http_request_denied",
		API: l.API.Name, ID: l.ID.String(),
	}.Response()
	discourageRetries(l.inPlace.Header)
}

func replayed(reply *seal.Reply) *http.Response {
	dropOwnHeaders(reply.Header)
	return &http.Response{
		StatusCode: reply.Status, ProtoMajor: 1, ProtoMinor: 1, Header: reply.Header,
		ContentLength: int64(len(reply.Body)), Body: io.NopCloser(bytes.NewReader(reply.Body)),
	}
}

package pipeline

import (
	"errors"
	"io"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/agent/internal/verdict"
	"github.com/outrigger-io/outrigger/shared/call"
)

// smallBody is the size up to which a body of known length is read before it is sent.
const smallBody = 64 << 10

// identify reads what it may of the request, and finds the operation that a write belongs to.
// It reports whether the call can go on.
func (l *live) identify() bool {
	if err := l.takeBody(); err != nil {
		l.judgeFailure(l.request.Context(), &upstream.Error{Cause: call.CauseCallerLeft, Err: err})
		return false
	}
	l.findAccount()
	l.rememberCredentials()
	if l.Unlisted || upstream.IsRead(l.Method) {
		return true
	}
	if l.request.Header["Upgrade"] == nil && !verdict.IsGRPC(l.request.Header) {
		l.write, l.identified = l.config.keyer.Head(l.API, l.request), true
		// A long body is sent as it comes, unless it could be a twin's.
		switch known, owed := l.pipeline.twins.Knows(l.write.Address, l.Start); {
		case owed:
			l.finishUpload(uploadTotal)
		case known:
			l.finishUpload(uploadPatience)
		}
		l.identifyBody()
		_, l.Urgent = l.pipeline.twins.Knows(l.Identity.Resource, l.Start) // it may supersede a promised write
		l.findTwin()
	}
	l.addKey()
	return true
}

// identifyBody completes the identity with as much of the body as has come.
func (l *live) identifyBody() {
	if l.identified && !l.bodyKnown {
		if size := l.upload.spilled(); size > 0 {
			done, _ := l.pipeline.budget.Hashing.Wait(size) // a twin must be known even if that fails
			defer done()
		}
		body := l.upload.capture(max(l.API.Retry.MaxBody, smallBody))
		l.write.SetBody(body.Data, body.Complete)
		l.Identity, l.bodyKnown = l.write.Identity, body.Complete
	}
}

func (l *live) findTwin() {
	l.twin = l.pipeline.twins.Find(&l.Identity, l.API.Retry.Collapsing(), time.Now())
	l.DuplicateOf = l.twin.First
}

// addKey gives a write the API's idempotency key, if the policy asks and the application gave none.
// The twin of a call that may have been applied gets that one's, for a while: the API may have stored a failure under it.
func (l *live) addKey() {
	retry := &l.API.Retry
	if key := retry.Idempotency; key.Add && key.Header != "" && l.request.Header.Get(key.Header) == "" {
		l.addedKey = l.ID.String()
		if l.twin.AddedKey != "" && !l.twin.Owed && l.Start.Sub(l.twin.Began) < retry.CollapseWindow {
			l.addedKey = l.twin.AddedKey
		}
		l.request.Header.Set(key.Header, l.addedKey)
	}
}

func (l *live) change() call.Change { return call.Change{Method: l.Method, Fields: l.Identity.Fields} }

// takeBody arranges for the request's body to be kept as far as the record or a seal needs it.
func (l *live) takeBody() error {
	request := l.request
	held, isHeld := request.Body.(*upstream.Whole)
	switch length := request.ContentLength; {
	case length == 0:
		l.setBody(nil)
	case isHeld:
		l.upload = whole(held.Data)
	case length > 0 && length <= smallBody && request.Header["Expect"] == nil && l.charge(length):
		body := make([]byte, length+1) // one more, to read on to the end and the trailers
		n, err := readAll(request.Body, body)
		l.setBody(body[:n])
		if err != nil {
			l.upload.err = err
			return err
		}
	default:
		l.upload = &tee{source: request.Body, keep: l.recordLimit()}
		if l.sealable() && length <= l.API.Retry.MaxBody {
			l.upload.keep, l.upload.need = max(l.upload.keep, l.API.Retry.MaxBody), budget.Wanted
		}
		l.upload.start = l.pipeline.budget.Buffer(min(length, l.upload.keep))
		request.Body = io.NopCloser(l.upload)
		l.request = watchCaller(request, l.upload)
	}
	return nil
}

// charge takes a whole body's memory from the budget, until release.
func (l *live) charge(length int64) bool {
	if length > budget.Small && l.pipeline.budget.Bodies.Take(length) {
		l.charged = length
	}
	return length <= budget.Small || l.charged > 0
}

// readAll reads to the end of a body that is shorter than the buffer.
func readAll(body io.Reader, buffer []byte) (int, error) {
	for n := 0; n < len(buffer); {
		m, err := body.Read(buffer[n:])
		if n += m; errors.Is(err, io.EOF) {
			return n, nil
		} else if err != nil {
			return n, err
		}
	}
	return len(buffer), errors.New("the body is longer than its Content-Length")
}

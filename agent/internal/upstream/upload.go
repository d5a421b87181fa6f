package upstream

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// Limit: the wait for an API's 100 Continue.
	continueWait = 250 * time.Millisecond
	// inlineBody fits in a socket's buffer, so that writing it cannot wait for the API.
	inlineBody = 16 << 10
	// lateUploadWait is how long an upload may outlast its reply before the connection is given up.
	lateUploadWait = 50 * time.Millisecond
)

var errBodyDeclined = errors.New("the API answered without asking for the body")

// upload writes an HTTP/1 request. A large or streamed one is written while the
// reply is awaited, since an API may answer before it has read everything.
type upload struct {
	finished chan struct{} // nil if the request was written inline
	permit   chan bool     // nil unless the body waits for 100 Continue
	failed   atomic.Bool
	fault    atomic.Pointer[error] // the request's own, not the connection's
}

// start returns once nothing reads the request's header any more.
func (u *upload) start(w *http1Wire, request *http.Request) {
	expects := httpguts.HeaderValuesContainsToken(request.Header["Expect"], "100-continue")
	if !hasBody(request) || !expects && request.GetBody != nil && request.ContentLength > 0 && request.ContentLength <= inlineBody {
		u.write(w, request)
		return
	}
	u.finished = make(chan struct{})
	if expects {
		u.permit = make(chan bool, 1)
	}
	body := &gatedBody{ReadCloser: request.Body, permit: u.permit, reached: make(chan struct{})}
	gated := *request
	gated.Body = body
	go func() {
		defer close(u.finished)
		u.write(w, &gated)
	}()
	select {
	case <-body.reached:
	case <-u.finished:
	}
}

func (u *upload) write(w *http1Wire, request *http.Request) {
	var err error
	if w.via != nil {
		proxied := inOnePiece(request)
		proxied.Header = withLogin(request.Header, w.via.User)
		err = proxied.WriteProxy(w.writer)
	} else if !writeWhole(w.writer, request) {
		err = inOnePiece(request).Write(w.writer)
	}
	if err == nil {
		err = w.writer.Flush()
	}
	if err == nil {
		return
	}
	u.failed.Store(true)
	// A connection that cannot be written may still hold the API's answer.
	if body, ok := request.Body.(*gatedBody); !w.link.socket.writeFailed.Load() && (!ok || !body.declined) {
		u.fault.Store(new(err))
		w.link.cut()
	}
}

// proceed tells a body that waits for 100 Continue whether to go. Only the first word counts.
func (u *upload) proceed(send bool) {
	select {
	case u.permit <- send:
	default:
	}
}

func (u *upload) failure() error {
	if fault := u.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// over reports whether nothing more will be written.
func (u *upload) over() bool {
	select {
	case <-u.finished:
		return true
	default:
		return u.finished == nil
	}
}

// succeeded reports whether the whole request has been written.
func (u *upload) succeeded() bool {
	if !u.over() {
		select {
		case <-u.finished:
		case <-time.After(lateUploadWait):
			return false
		}
	}
	return !u.failed.Load()
}

// gatedBody is first read when the header has been flushed, and may then wait for a permit.
type gatedBody struct {
	io.ReadCloser
	permit   <-chan bool
	reached  chan struct{}
	begun    bool
	declined bool
}

func (b *gatedBody) Read(p []byte) (int, error) {
	if !b.begun {
		b.begun = true
		close(b.reached)
		if b.permit != nil {
			select {
			case send := <-b.permit:
				b.declined = !send
			case <-time.After(continueWait):
			}
		}
	}
	if b.declined {
		return 0, errBodyDeclined
	}
	return b.ReadCloser.Read(p)
}

var pieces = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// outlet makes a bufio.Writer pass a body on as it comes, not when its buffer is full.
type outlet struct{ io.Writer }

func (o outlet) ReadFrom(body io.Reader) (int64, error) {
	piece := pieces.Get().(*[pieceSize]byte)
	defer pieces.Put(piece)
	return io.CopyBuffer(o.Writer, body, piece[:])
}

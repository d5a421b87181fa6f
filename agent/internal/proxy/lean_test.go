package proxy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
)

// parrot is an API that answers /warm by itself, and anything else with the bytes that it is given.
type parrot struct {
	*httptest.Server
	mu    sync.Mutex
	reply string
	heard []string
}

func newParrot(t testing.TB) *parrot {
	s := &parrot{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/warm" {
			w.Header().Set("Connection", "close")
			return
		}
		request, _ := httputil.DumpRequest(r, true)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.heard = append(s.heard, string(request))
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, s.reply)
		conn.Close()
	}))
	t.Cleanup(s.Close)
	return s
}

// warm returns a connection that has carried one call, and is now on the lean path or in the server.
func (r *rig) warm(t *testing.T, api *httptest.Server, onLean bool) (net.Conn, *bufio.Reader) {
	unusual := "Expect:\r\n"
	if onLean {
		unusual = ""
	}
	conn := say(t, r.transparent, fmt.Sprintf("POST /warm HTTP/1.1\r\nHost: %s\r\n%sContent-Length: 0\r\n\r\n", api.Listener.Addr(), unusual))
	replies := bufio.NewReader(conn)
	echoed(t, replies, "")
	<-r.records
	require.Eventually(t, func() bool { return r.waiting.Load() == 1 && r.parked() == onLean }, time.Minute, time.Millisecond)
	return conn, replies
}

// outcome is all that the application, the API and the record can tell of one exchange.
type outcome struct {
	Status          int
	Header, Trailer http.Header
	Body            string
	Cut, Closed     bool
	Heard           []string
	Recorded        string
}

func exchangeOn(t *testing.T, r *rig, api *parrot, onLean bool, request string) (o outcome) {
	conn, replies := r.warm(t, api.Server, onLean)
	_, err := io.WriteString(conn, request)
	require.NoError(t, err)
	method, _, _ := strings.Cut(strings.TrimSpace(request), " ")
	response, err := http.ReadResponse(replies, &http.Request{Method: method})
	if o.Cut = err != nil; err == nil {
		body, err := io.ReadAll(response.Body)
		id := response.Header.Get(call.HeaderCallID)
		o = outcome{Status: response.StatusCode, Header: response.Header, Trailer: response.Trailer, Body: string(body), Cut: err != nil, Closed: response.Close}
		if id != "" {
			o.Body = strings.ReplaceAll(o.Body, id, "ID")
			o.Header.Del(call.HeaderCallID)
		}
		o.Header.Del("Trailer") // the order of its names is a map's
	}
	conn.Close()
	require.Eventually(t, func() bool { return r.waiting.Load() == 0 && r.active.Load() == 0 && !r.parked() }, time.Minute, time.Millisecond)
	for len(r.records) > 0 {
		record := <-r.records
		o.Recorded += fmt.Sprintln(record.Method, record.URL, record.Status, record.Outcome, record.Cause)
	}
	api.mu.Lock()
	defer api.mu.Unlock()
	o.Heard, api.heard = api.heard, nil
	return o
}

// The connection is a redirected one, so that no request can name another address than the test's API.
func FuzzBothPathsAgree(f *testing.F) {
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	for _, reply := range []string{
		ok, "", "nonsense\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: Sum\r\n\r\n2\r\nok\r\n0\r\nSum: 1\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nLate: 1\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nok",
		"HTTP/1.0 503 Busy\r\nConnection: X-Hop\r\nX-Hop: 1\r\nSet-Cookie: a\r\nSet-Cookie: b\r\n\r\nuntil the end",
		"HTTP/1.1 204 No Content\r\nContent-Length: 0\r\n\r\n",
		"HTTP/1.1 304 Not Modified\r\nContent-Length: 7\r\nContent-Type: text/plain\r\nEtag: x\r\n\r\n",
		"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 799 Odd\r\nContent-Length: 0\r\n\r\n",
		"HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\nConnection: Upgrade\r\n\r\n",
	} {
		for _, line := range []string{"GET /a?b=c", "HEAD /", "POST /%2f"} {
			f.Add(line+" HTTP/1.1\r\nHost: api", "", reply)
		}
	}
	for _, head := range []string{
		"PUT /a HTTP/1.1\r\nhost: api\r\nConnection: keep-alive, X-Hop\r\nX-Hop: 1\r\nOutrigger-Retry: none",
		"\r\nPOST / HTTP/1.1\r\nHost: api", "POST http://api/x HTTP/1.1\r\nHost: other", "POST http://api/x HTTP/1.1",
		"POST http://api/x HTTP/1.1\r\nHost: api\r\n b", "POST / HTTP/1.1\r\nHost: a\r\nHost: b", "POST / HTTP/1.1\r\nHost: a b",
		"POST / HTTP/1.1\r\nHost: api\r\nBad Name: 1", "POST / HTTP/1.1\r\nHost: api\r\nA: \x01", "POST / HTTP/1.1\nHost: api",
		"POST / HTTP/1.0\r\nHost: api", "POST / HTTP/1.1\r\nHost: api\r\nConnection: close", "OPTIONS * HTTP/1.1\r\nHost: api",
		"POST / HTTP/1.1\r\nHost: api\r\nExpect: nothing", "POST / HTTP/1.1\r\nHost: api\r\nContent-Length: 1",
		"POST / HTTP/1.1\r\nHost: api\r\nLong: " + strings.Repeat("x", serverBuffer), "CONNECT api:1 HTTP/1.1\r\nHost: api:1",
	} {
		f.Add(head, "body", ok)
	}
	api := newParrot(f)
	r := newRig(f, Limits{}, api.Listener.Addr())
	f.Fuzz(func(t *testing.T, head, body, reply string) {
		if lower := strings.ToLower(head); strings.Contains(lower, "transfer-encoding") || strings.Contains(lower, "100-continue") ||
			strings.Contains(strings.ReplaceAll(strings.TrimLeft(head, "\r\n"), "\r", "")+"\n", "\n\n") {
			return // not one whole request, so the answer would be a matter of timing
		}
		api.mu.Lock()
		api.reply = reply
		api.mu.Unlock()
		request := fmt.Sprintf("%s\r\nContent-Length: %d\r\n\r\n%s", head, len(body), body)
		require.Equal(t, exchangeOn(t, r, api, false, request), exchangeOn(t, r, api, true, request))
	})
}

// stalling is an API that holds /hold until it is released or its caller leaves.
func stalling(t *testing.T) (api *httptest.Server, arrived <-chan context.Context, release func()) {
	calls, released := make(chan context.Context, 1), make(chan struct{})
	api = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/hold" {
			calls <- r.Context()
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(api.Close)
	return api, calls, func() { close(released) }
}

const held = "POST /hold HTTP/1.1\r\nHost: api\r\nContent-Length: 4\r\n\r\nheld"

func TestALeanCallEndsWhenItsCallerLeaves(t *testing.T) {
	api, arrived, _ := stalling(t)
	r := newRig(t, Limits{}, api.Listener.Addr())
	for _, after := range []string{"", "\r\n"} {
		conn, replies := r.warm(t, api, true)
		_, _ = io.WriteString(conn, held+after)
		ctx := <-arrived
		require.NoError(t, conn.(*net.TCPConn).CloseWrite())
		<-ctx.Done()
		require.Equal(t, call.CauseCallerLeft, (<-r.records).Cause)
		response, err := http.ReadResponse(replies, nil)
		require.NoError(t, err)
		require.Equal(t, http.StatusBadGateway, response.StatusCode, "one that still listens is not told that its write was rejected")
		response.Body.Close()
		conn.Close()
	}
}

func TestALineEndAfterAPostMayComeInHalves(t *testing.T) {
	c := &parkable{posted: true}
	for _, half := range []string{"\r", "\n"} {
		reader := bufio.NewReader(strings.NewReader(half))
		_, _ = reader.Peek(1)
		require.True(t, c.skipBlankLine(reader))
	}
	require.False(t, c.posted)
}

func TestALeanCallKeepsWhatArrivesMeanwhile(t *testing.T) {
	api, arrived, release := stalling(t)
	r := newRig(t, Limits{}, api.Listener.Addr())
	conn, replies := r.warm(t, api, true)
	_, _ = io.WriteString(conn, held)
	<-arrived
	time.Sleep(2 * unwatched)
	_, _ = io.WriteString(conn, post(api, "ordinary")+"POST / HTTP/1.1\r\nHost: api\r\nTransfer-Encoding: chunked\r\n\r\n7\r\nchunked\r\n0\r\n\r\n"+post(api, "last"))
	release()
	for _, want := range []string{"held", "ordinary", "chunked", "last"} {
		echoed(t, replies, want)
	}
}

func TestShutdownWaitsForALeanCall(t *testing.T) {
	api, arrived, release := stalling(t)
	r := newRig(t, Limits{}, api.Listener.Addr())
	conn, replies := r.warm(t, api, true)
	_, _ = io.WriteString(conn, held)
	<-arrived
	_, idle := r.warm(t, api, true)
	ended := make(chan error)
	go func() { ended <- r.Shutdown(t.Context()) }()
	_, err := idle.ReadByte()
	require.ErrorIs(t, err, io.EOF)
	release()
	response, err := http.ReadResponse(replies, nil)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode)
	require.True(t, response.Close)
	require.NoError(t, <-ended)
}

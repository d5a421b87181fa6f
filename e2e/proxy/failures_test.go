package proxy_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func cutReply(t *testing.T, w *way) {
	begun := make(chan struct{})
	response := w.open(t, w.request(t, "GET", nil, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "half")
		w.(http.Flusher).Flush()
		<-begun
		panic(http.ErrAbortHandler)
	}))
	close(begun)
	_, err := io.ReadAll(response.Body)
	require.Error(t, err)
	w.expectAttempts(t, response.Header, "outcome, cause, api_failure", "unknown\tcut_body\ttrue")
}

func noHiddenResend(t *testing.T, w *way) {
	w.do(t, w.request(t, "GET", nil, say("the connection is now a reused one")))
	handler, requests := watch(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	response, _ := w.do(t, w.request(t, "POST", nil, handler, "Idempotency-Key", "k"))
	require.Equal(t, http.StatusBadGateway, response.StatusCode)
	require.Equal(t, "none", response.Header.Get("Outrigger-Retry"))
	require.Len(t, requests, 1)
	w.expectAttempts(t, response.Header, "outcome, cause", "unknown\treset")
}

func hangUp(t *testing.T, w *way) {
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	cancelled := make(chan struct{})
	request := w.request(t, "PUT", nil, func(_ http.ResponseWriter, r *http.Request) {
		leave()
		<-r.Context().Done()
		close(cancelled)
	})
	request.URL.Path = "/" + rand.Text()
	_, err := w.client.Do(request.WithContext(ctx))
	require.ErrorIs(t, err, context.Canceled)
	receive(t, cancelled)
	w.expect(t, "SELECT state, outcome, reason FROM calls WHERE url = '"+request.URL.String()+"'", "failed\tunknown\tcaller_left")
}

func badCertificates(t *testing.T, w *way) {
	if w.tls == nil {
		return
	}
	for cause, origin := range w.badCertificates {
		handler, requests := watch(say(""))
		request := w.request(t, "POST", nil, handler)
		request.URL.Host, request.Host = hostOf(origin), ""
		response, body := w.do(t, request)
		require.Equal(t, http.StatusBadGateway, response.StatusCode)
		require.Equal(t, "application/problem+json", response.Header.Get("Content-Type"))
		require.Contains(t, response.Header.Get("Proxy-Status"), "error=tls_certificate_error")
		require.Contains(t, body, cause)
		require.Empty(t, requests)
		w.expectAttempts(t, response.Header, "outcome, cause", "not_sent\ttls")
	}
}

func ownPort(t *testing.T, w *way) {
	if w.transparent {
		response := harness.Send(t, nil, "GET", "http://"+transparentListener+"/", "")
		require.Contains(t, response.Header.Get("Proxy-Status"), "proxy_loop_detected")
		return
	}
	own, err := url.Parse(w.agent.Proxy)
	require.NoError(t, err)
	for _, address := range []string{own.Host, "localhost:" + own.Port()} {
		if w.tls != nil {
			_, err := w.dial(t.Context(), address)
			require.ErrorContains(t, err, "502")
			continue
		}
		require.Equal(t, http.StatusBadGateway, harness.Send(t, w.client, "GET", "http://"+address+"/", "").Status)
	}
	_, err = w.dial(t.Context(), own.Host)
	require.ErrorContains(t, err, "proxy_loop_detected")
}

// eager sends its CONNECT in one write with the first bytes of the tunnel.
type eager struct {
	net.Conn
	connect string
	reader  *bufio.Reader
}

func (e *eager) Write(p []byte) (int, error) {
	_, err := e.Conn.Write(append([]byte(e.connect), p...))
	e.connect = ""
	return len(p), err
}

func (e *eager) Read(p []byte) (int, error) {
	if e.reader == nil {
		e.reader = bufio.NewReader(e.Conn)
		if _, err := http.ReadResponse(e.reader, &http.Request{Method: http.MethodConnect}); err != nil {
			return 0, err
		}
	}
	return e.reader.Read(p)
}

func (s *site) eagerHello(t *testing.T) {
	unlisted := s.start(t, serving(s.ca.issue(t, s.name, time.Hour)))
	for origin, config := range map[string]*tls.Config{s.secure: s.trust(t), unlisted: {RootCAs: s.ca.pool, ServerName: s.name}} {
		conn, err := net.Dial("tcp", hostOf(s.agent.Proxy))
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		require.NoError(t, tls.Client(&eager{Conn: conn, connect: connectRequest(hostOf(origin))}, config).Handshake())
		conn.Close()
	}
}

const transparentListener = "127.0.0.1:7481"

package proxy_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// seen is a request as the vendor got it.
type seen struct {
	*http.Request
	body string
}

func watch(then http.HandlerFunc) (http.HandlerFunc, chan seen) {
	requests := make(chan seen, 10)
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- seen{r.Clone(r.Context()), string(body)}
		then(w, r)
	}, requests
}

func contentLength(t *testing.T, w *way) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	const parent = "00-" + trace + "-00f067aa0ba902b7-01"
	handler, requests := watch(say("hello\n"))
	response, body := w.do(t, w.request(t, "POST", strings.NewReader("ping"), handler, "Content-Type", "text/plain", "Traceparent", parent))
	require.Equal(t, "hello\n", body)
	require.EqualValues(t, 6, response.ContentLength)
	got := receive(t, requests)
	require.EqualValues(t, 4, got.ContentLength)
	require.Equal(t, w.http2, got.ProtoMajor == 2)
	require.Equal(t, parent, got.Header.Get("Traceparent"))
	w.expectAttempts(t, response.Header, "api, outcome, request_body, response_size, trace_id", "vendor\tdelivered\tping\t6\t"+trace)

	response, _ = w.do(t, w.request(t, "HEAD", nil, say("hello\n")))
	require.EqualValues(t, 6, response.ContentLength)
	w.expectAttempts(t, response.Header, "outcome, cause", "delivered\t")
}

func compression(t *testing.T, w *way) {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(writer, strings.Repeat("inflated ", 20_000))
	require.NoError(t, writer.Close())
	handler, requests := watch(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(zipped.Bytes())
	})
	for _, headers := range [][]string{{"Accept-Encoding", "gzip"}, nil} {
		request := w.request(t, "GET", nil, handler, headers...)
		response, body := w.do(t, request)
		require.Equal(t, request.Header["Accept-Encoding"], receive(t, requests).Header["Accept-Encoding"])
		require.Equal(t, "gzip", response.Header.Get("Content-Encoding"))
		require.Equal(t, zipped.String(), body)
		w.expectAttempts(t, response.Header, "left(response_body, 17), length(response_body) BETWEEN 60000 AND 65536", "inflated inflated\t1")
	}
}

func notModified(t *testing.T, w *way) {
	// On a busy machine the client itself may decline to keep a connection.
	harness.Eventually(t, "the connection to be used again", func() (reused bool) {
		response, body := w.do(t, w.request(t, "GET", nil, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusNotModified)
		}, "If-None-Match", `"v1"`))
		require.Equal(t, http.StatusNotModified, response.StatusCode)
		require.Empty(t, body)

		trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused = info.Reused }}
		_, body = w.do(t, w.request(t, "GET", nil, say("second")).WithContext(httptrace.WithClientTrace(t.Context(), trace)))
		require.Equal(t, "second", body)
		return reused
	})
}

func trailers(t *testing.T, w *way) {
	handler, requests := watch(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "body")
		w.(http.Flusher).Flush()
		w.Header().Set(http.TrailerPrefix+"Checksum", "down")
	})
	request := w.request(t, "POST", io.MultiReader(strings.NewReader("body")), handler)
	request.Trailer = http.Header{"Checksum": {"up"}}
	response, _ := w.do(t, request)
	require.Equal(t, "down", response.Trailer.Get("Checksum"))
	require.Equal(t, "up", receive(t, requests).Trailer.Get("Checksum"))
}

// aim makes the test's own client send the target unaltered.
func (w *way) aim(request *http.Request, target string) *http.Request {
	path, query, asks := strings.Cut(target, "?")
	request.URL.Path, request.URL.RawQuery, request.URL.ForceQuery = path, query, asks
	if w.tls == nil && !w.transparent {
		request.URL.Opaque = "//" + request.URL.Host + path
	} else if !strings.HasPrefix(path, "//") {
		request.URL.Opaque = path
	}
	return request
}

func oddTargets(t *testing.T, w *way) {
	handler, requests := watch(say(""))
	for _, target := range []string{"/a%2Fb/{x}", "//test/?q", "/?a=1;b=%zz", "/a/../b/./%7e|?", "/%e2%82%ac/€"} {
		response, _ := w.do(t, w.aim(w.request(t, "GET", nil, handler), target))
		require.Equal(t, http.StatusOK, response.StatusCode, target)
		require.Equal(t, target, receive(t, requests).RequestURI)
	}
}

func nothingInvented(t *testing.T, w *way) {
	handler, requests := watch(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
		_, _ = io.WriteString(w, "<html>")
	})
	request := w.request(t, "GET", nil, handler, "User-Agent", "")
	response, _ := w.do(t, request)
	require.Equal(t, http.Header{caseHeader: request.Header[caseHeader]}, receive(t, requests).Header)
	require.Equal(t, http.Header{"Content-Length": {"6"}, "Outrigger-Call-Id": response.Header["Outrigger-Call-Id"]}, response.Header)
}

func hopByHop(t *testing.T, w *way) {
	handler, requests := watch(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 1 {
			w.Header().Set("Connection", "X-Hop")
			w.Header().Set("X-Hop", "1")
		}
	})
	headers := []string{"Proxy-Authorization", "Basic eDp5", "Outrigger-Retry", "none", "User-Agent", "", "X-Kept", "1", "X-Kept", "2"}
	if !w.http2 { // which has no Connection header
		headers = append(headers, "Connection", "keep-alive, x-hop", "X-Hop", "1", "Keep-Alive", "timeout=5")
	}
	request := w.request(t, "GET", nil, handler, headers...)
	response, _ := w.do(t, request)
	require.Equal(t, http.Header{caseHeader: request.Header[caseHeader], "X-Kept": {"1", "2"}}, receive(t, requests).Header)
	require.NotContains(t, response.Header, "X-Hop")
}

func binary(t *testing.T, w *way) {
	const target, value, body = "/\xff\xfe/%00?q=\xfd", "\xfc\xfb", "\x00\xff\xc3\x28 not text"
	var answered atomic.Bool
	handler, requests := watch(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Raw", value)
		if !answered.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, body)
	})
	response, reply := w.do(t, w.aim(w.request(t, "POST", strings.NewReader(body), handler, "X-Raw", value), target))
	require.Equal(t, body, reply)
	require.Equal(t, value, response.Header.Get("X-Raw"))
	require.Equal(t, "scheduled", response.Header.Get("Outrigger-Retry"))
	for range 2 { // live, then replayed
		got := receive(t, requests)
		require.Equal(t, []string{target, value, body}, []string{got.RequestURI, got.Header.Get("X-Raw"), got.body})
	}
	w.expectAttempts(t, response.Header, "outcome", "transient\ndelivered")
}

package upstream

import (
	"bytes"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func try(t *testing.T, pool *Pool, api *policy.API, request *http.Request) *Error {
	response, failure := pool.Send(t.Context(), api, request, netip.AddrPort{})
	if failure == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
	return failure
}

func newRequest(t *testing.T, method, url, body string) *http.Request {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Idempotency-Key", "k") // net/http would take it as leave to resend
	return request
}

// keepAlive leaves an idle connection. On a busy machine net/http may decline to keep one.
func keepAlive(t *testing.T, pool *Pool, url string) {
	var kept atomic.Bool
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{PutIdleConn: func(err error) { kept.Store(err == nil) }})
	for !kept.Load() {
		response, failure := pool.Send(ctx, nil, newRequest(t, "GET", url, ""), netip.AddrPort{})
		require.Nil(t, failure)
		response.Body.Close()
	}
}

func TestOnlyAReadIsResentOnADeadConnection(t *testing.T) {
	for _, c := range []struct {
		method, body string
		sends        int32
	}{{"POST", "", 1}, {"POST", "body", 1}, {"DELETE", "", 1}, {"GET", "", 2}} {
		var drops atomic.Int32
		api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/drop" {
				drops.Add(1)
				panic(http.ErrAbortHandler)
			}
		}))
		pool := NewPool(nil)
		keepAlive(t, pool, api.URL)
		failure := try(t, pool, nil, newRequest(t, c.method, api.URL+"/drop", c.body))
		require.True(t, failure.Sent, c)
		require.Equal(t, call.CauseReset, failure.Cause, c)
		require.Equal(t, c.sends, drops.Load(), c)
		api.Close()
	}
}

// resetting is an h2c server that resets its first stream, and answers the rest.
func resetting(t *testing.T, code http2.ErrCode, streams *atomic.Int32) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	var ok bytes.Buffer
	require.NoError(t, hpack.NewEncoder(&ok).WriteField(hpack.HeaderField{Name: ":status", Value: "200"}))
	serve := func(conn net.Conn) {
		defer conn.Close()
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		for err := framer.WriteSettings(); err == nil; {
			var frame http2.Frame
			if frame, err = framer.ReadFrame(); err != nil || frame.Header().Type != http2.FrameHeaders {
				continue
			}
			if id := frame.Header().StreamID; streams.Add(1) == 1 {
				err = framer.WriteRSTStream(id, code)
			} else {
				err = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: ok.Bytes(), EndHeaders: true, EndStream: true})
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return "http://" + listener.Addr().String()
}

func TestHTTP2ResendsOnlyWhatWasDeclaredUnprocessed(t *testing.T) {
	for _, c := range []struct {
		code   http2.ErrCode
		body   string
		resent bool
	}{{http2.ErrCodeRefusedStream, "body", true}, {http2.ErrCodeProtocol, "body", false}, {http2.ErrCodeProtocol, "", false}} {
		var streams atomic.Int32
		request := newRequest(t, "POST", resetting(t, c.code, &streams), c.body)
		request.ProtoMajor = 2
		pool := NewPool(nil)
		failure := try(t, pool, nil, request)
		pool.Close()
		if c.resent {
			require.Nil(t, failure, c)
			continue
		}
		require.True(t, failure.Sent, c)
		require.EqualValues(t, 1, streams.Load(), c)
	}
}

func TestFailuresBeforeSending(t *testing.T) {
	api := httptest.NewTLSServer(http.NotFoundHandler())
	defer api.Close()
	refusing := httptest.NewServer(http.NotFoundHandler())
	defer refusing.Close()
	pool := NewPool(x509.NewCertPool())
	for want, settings := range map[string]*policy.API{
		"unknown authority": nil,
		"tls.ca_file":       {TLS: policy.TLS{CAFile: "/no/such/file"}},
		"Not Found":         {Proxy: refusing.URL},
	} {
		failure := try(t, pool, settings, newRequest(t, "POST", api.URL, "body"))
		require.ErrorContains(t, failure, want)
		require.False(t, failure.Sent)
		require.Equal(t, want != "Not Found", failure.Cause == call.CauseTLS, want)
	}
	require.Equal(t, call.CauseDNS, unsent(&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}, false).Cause)
}

func TestOwnAddresses(t *testing.T) {
	pool := NewPool(nil)
	pool.Avoid(netip.MustParseAddrPort("127.0.0.1:7480"))
	pool.Avoid(netip.MustParseAddrPort("[::]:7481"))
	for address, own := range map[string]bool{
		"127.0.0.1:7480": true, "[::ffff:127.0.0.1]:7480": true, "0.0.0.0:7480": true, "127.0.0.9:7481": true, "[::1]:7481": true,
		"127.0.0.2:7480": false, "127.0.0.1:80": false, "203.0.113.9:7481": false,
	} {
		require.Equal(t, own, pool.dialer.isOwn(netip.MustParseAddrPort(address)), address)
	}
}

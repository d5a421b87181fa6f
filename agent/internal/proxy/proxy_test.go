package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/goleak"

	"github.com/outrigger-io/outrigger/agent/internal/certs"
	"github.com/outrigger-io/outrigger/agent/internal/gate"
	"github.com/outrigger-io/outrigger/agent/internal/pipeline"
	"github.com/outrigger-io/outrigger/agent/internal/record"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// Each rig writes a trust store of the system's roots, which is slow under the race detector unless they are few.
func TestMain(m *testing.M) {
	os.Setenv("SSL_CERT_FILE", "testdata/root.pem")
	goleak.VerifyTestMain(m)
}

type records chan call.Record

func (r records) Record(e *record.Exchange)                       { r <- e.Record }
func (r records) Promise(context.Context, *record.Exchange) error { return io.ErrClosedPipe }
func (r records) Conceal(*policy.API, http.Header)                {}

// rig is a proxy whose policy lists https://localhost, and whose transparent
// listener takes every connection as bound for one address.
type rig struct {
	*Proxy
	records            records
	front, transparent string
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func newRig(t testing.TB, limits Limits, boundFor net.Addr) *rig {
	return newRigIn(t, t.TempDir(), limits, boundFor)
}

func newRigIn(t testing.TB, dir string, limits Limits, boundFor net.Addr) *rig {
	pol, err := policy.Parse("test.yaml", []byte("version: 1\napis: [{name: crm, match: ['https://localhost:*/*']}]"), nil)
	require.NoError(t, err)
	authority, err := certs.Open(certs.Options{Dir: dir})
	require.NoError(t, err)
	log := slog.New(slog.DiscardHandler)
	front, transparent := listen(t), listen(t)
	r := &rig{records: make(records, 100), front: front.Addr().String(), transparent: transparent.Addr().String()}
	calls := pipeline.New(pipeline.Options{Gate: gate.New(log, noop.Meter{}, func(*call.Record) {}), Recorder: r.records, Log: log})
	calls.Configure(pol, seal.Keys{}, nil)
	options := Options{Pipeline: calls, Authority: authority, Dir: dir, Limits: limits, Log: log}
	if boundFor != nil {
		options.OriginalDestination = func(net.Conn) (netip.AddrPort, error) { return addressOf(boundFor), nil }
	}
	r.Proxy = New(options)
	ended := make(chan error)
	go func() { ended <- r.Serve(front) }()
	go func() { ended <- r.ServeTransparent(transparent) }()
	t.Cleanup(func() {
		_ = r.Shutdown(t.Context())
		require.NoError(t, <-ended)
		require.NoError(t, <-ended)
		require.Zero(t, r.active.Load())
	})
	return r
}

func say(t *testing.T, address, text string) net.Conn {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return conn
}

func status(t *testing.T, conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	return response.StatusCode
}

func connectListed(t *testing.T) string {
	return fmt.Sprintf("CONNECT localhost:%d HTTP/1.1\r\nHost: localhost\r\n\r\n", addressOf(listen(t).Addr()).Port())
}

func TestBadRequestsAreRefused(t *testing.T) {
	r := newRig(t, Limits{HeaderBytes: 1 << 10}, nil)
	for text, want := range map[string]int{
		"GET / HTTP/1.1\r\nHost: x\r\n\r\n":                                               400,
		"GET ftp://localhost/ HTTP/1.1\r\nHost: x\r\n\r\n":                                400,
		"CONNECT localhost HTTP/1.1\r\nHost: x\r\n\r\n":                                   400,
		"GET http://localhost/ HTTP/1.1\r\nX: " + strings.Repeat("x", 8<<10) + "\r\n\r\n": 431,
	} {
		require.Equal(t, want, status(t, say(t, r.front, text)), "%.40s", text)
	}
	require.Equal(t, 400, status(t, say(t, r.transparent, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")), "not redirected")
	tunnel := say(t, r.front, "CONNECT localhost:443 HTTP/1.1\r\nHost: localhost\r\n\r\n")
	require.Equal(t, 200, status(t, tunnel))
	_, err := io.WriteString(tunnel, "POST / HTTP/1.1\r\nHost: localhost\r\nAuthorization: a\r\n\r\n")
	require.NoError(t, err)
	require.Equal(t, 400, status(t, tunnel), "in clear, to the port of HTTPS")
	require.Empty(t, r.records)
}

func TestStalledClientsAreDropped(t *testing.T) {
	const short = 200 * time.Millisecond
	r := newRig(t, Limits{Header: short, Handshake: short, Idle: short}, nil)
	for _, text := range []string{"", "GET http://localhost/ HTTP/1.1\r\n", "GET / HTTP/1.1\r\nHost: x\r\n\r\n", connectListed(t) + string(clientHello("localhost"))} {
		_, err := io.ReadAll(say(t, r.front, text))
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "%.40q", text)
	}
	require.Empty(t, r.TrustFailures())
}

func TestARefusedCertificateIsCounted(t *testing.T) {
	r := newRig(t, Limits{}, nil)
	conn := say(t, r.front, connectListed(t))
	require.Equal(t, 200, status(t, conn))
	require.Error(t, tls.Client(conn, &tls.Config{ServerName: "localhost", RootCAs: x509.NewCertPool()}).Handshake())
	require.Eventually(t, func() bool { return r.TrustFailures()["localhost"] == 1 }, time.Minute, time.Millisecond)
}

func TestWhoIsAdmitted(t *testing.T) {
	allowed := []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	at := netip.MustParseAddr
	require.True(t, admits(nil, at("127.0.0.1"), at("10.9.0.1")))
	require.True(t, admits(allowed, at("10.0.0.1"), at("10.1.2.3")))
	require.False(t, admits(allowed, at("10.0.0.1"), at("10.2.2.3")))
	require.False(t, admits(nil, at("10.0.0.1"), at("10.1.2.3")))
	require.ErrorContains(t, New(Options{}).Serve(everywhere{listen(t)}), "--allow-clients")
}

type everywhere struct{ net.Listener }

func (everywhere) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 7480} }

func TestAServerThatSpeaksFirst(t *testing.T) {
	server := listen(t)
	r := newRig(t, Limits{}, server.Addr())
	client := say(t, r.transparent, "")
	accepted, err := server.Accept()
	require.NoError(t, err)
	_, _ = io.WriteString(accepted, "220 ready\r\n")
	line, err := bufio.NewReader(client).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "220 ready\r\n", line)

	_, _ = io.WriteString(client, "QUIT\r\n")
	client.Close()
	rest, _ := io.ReadAll(accepted)
	require.Equal(t, "QUIT\r\n", string(rest))
	accepted.Close()
	require.Equal(t, call.KindTunnel, (<-r.records).Kind)
}

func TestASlowClientIsStillRead(t *testing.T) {
	dialled := make(chan struct{}, 2)
	api := httptest.NewUnstartedServer(http.NotFoundHandler())
	api.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			dialled <- struct{}{}
		}
	}
	api.Start()
	defer api.Close()
	r := newRig(t, Limits{}, api.Listener.Addr())
	client := say(t, r.transparent, "")
	<-dialled
	_, _ = io.WriteString(client, "GET /x HTTP/1.1\r\nHost: shop.invalid\r\n\r\n")
	require.Equal(t, 404, status(t, client), "sent to the original address, not looked up")
	require.Equal(t, fmt.Sprintf("http://shop.invalid:%d/x", addressOf(api.Listener.Addr()).Port()), (<-r.records).URL)
}

func TestARedirectedClientLeavesAnAddressThatIsGone(t *testing.T) {
	api := httptest.NewUnstartedServer(http.NotFoundHandler())
	api.Config.SetKeepAlivesEnabled(false)
	api.Start()
	defer api.Close()
	r := newRig(t, Limits{}, api.Listener.Addr())
	client := say(t, r.transparent, "")
	ask := func() *http.Response {
		_, _ = io.WriteString(client, "HEAD /x HTTP/1.1\r\nHost: shop.invalid\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(client), &http.Request{Method: http.MethodHead})
		require.NoError(t, err)
		return response
	}
	require.False(t, ask().Close)
	api.Close()
	require.True(t, ask().Close, "only a new connection makes the application look the name up")
}

func TestWhatGoClientsDoNotSend(t *testing.T) {
	requests := make(chan *http.Request, 1)
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		requests <- r
	}))
	defer api.Close()
	r := newRig(t, Limits{}, nil)
	send := func(method, rest string) *http.Request {
		require.Equal(t, 200, status(t, say(t, r.front, method+" "+api.URL+"/ HTTP/1.1\r\nHost: x\r\n"+rest)))
		return <-requests
	}
	require.Equal(t, "1", send("POST", "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nUnannounced: 1\r\n\r\n").Trailer.Get("Unannounced"))
	require.Equal(t, "0", send("DELETE", "Content-Length: 0\r\n\r\n").Header.Get("Content-Length"))
	require.Empty(t, send("GET", "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n").Header)
}

func TestAnEarlyAnswerReachesAClientThatIsStillUploading(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		w.(http.Flusher).Flush()
	}))
	defer api.Close()
	r := newRig(t, Limits{}, nil)
	client := say(t, r.front, "POST "+api.URL+" HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n")
	response, err := http.ReadResponse(bufio.NewReader(client), nil)
	require.NoError(t, err)
	require.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
	require.True(t, response.Close)
	client.Close()
	require.Equal(t, call.Permanent, (<-r.records).Outcome)
}

func TestShutdownFinishesCallsAndThenCutsTunnels(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(arrived)
		<-release
	}))
	defer api.Close()
	r := newRig(t, Limits{}, nil)
	require.Equal(t, 200, status(t, say(t, r.front, "CONNECT "+api.Listener.Addr().String()+" HTTP/1.1\r\nHost: x\r\n\r\n")))
	caller := say(t, r.front, "GET "+api.URL+" HTTP/1.1\r\nHost: x\r\n\r\n")
	<-arrived

	ctx, giveUp := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- r.Shutdown(ctx) }()
	<-r.draining.Done()
	close(release)
	require.Equal(t, 200, status(t, caller))
	giveUp()
	require.ErrorIs(t, <-stopped, context.Canceled)
	require.Len(t, r.records, 2)
}

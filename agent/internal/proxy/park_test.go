package proxy

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// crowded returns a proxy that parks every idle connection, and an API that answers with the request's body and its sender's address.
func crowded(t *testing.T, limits Limits) (*rig, *httptest.Server) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("From", r.RemoteAddr)
		_, _ = w.Write(body)
	}))
	t.Cleanup(api.Close)
	r := newRig(t, limits, api.Listener.Addr())
	r.waiting.Add(maxWaiting)
	return r, api
}

func post(api *httptest.Server, body string) string {
	return fmt.Sprintf("POST %s/ HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", api.URL, api.Listener.Addr(), len(body), body)
}

func echoed(t *testing.T, replies *bufio.Reader, want string) (from string) {
	t.Helper()
	response, err := http.ReadResponse(replies, nil)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, want, string(body))
	return response.Header.Get("From")
}

func (r *rig) awaitParked(t *testing.T) {
	require.Eventually(t, r.parked, time.Minute, time.Millisecond)
}

// parked reports whether a connection has been taken from its server.
func (r *rig) parked() (found bool) {
	for conn := range r.callers.open.Range {
		found = found || conn.(*parkable).step.Load() == parked
	}
	return found
}

func TestAParkedConnectionCarriesOn(t *testing.T) {
	r, api := crowded(t, Limits{})
	for address, unsaid := range map[string]string{r.front: "", r.transparent: api.URL} {
		conn := say(t, address, strings.Replace(post(api, "first"), unsaid, "", 1))
		replies := bufio.NewReader(conn)
		from := echoed(t, replies, "first")
		for i := range 5 {
			r.awaitParked(t)
			_, err := io.WriteString(conn, post(api, fmt.Sprint(i)))
			require.NoError(t, err)
			require.Equal(t, from, echoed(t, replies, fmt.Sprint(i)), "it keeps its connection to the API")
		}
		conn.Close()
	}
}

func TestParkingLosesNoPipelinedByte(t *testing.T) {
	r, api := crowded(t, Limits{})
	next := post(api, "second")
	conn := say(t, r.front, "")
	replies := bufio.NewReader(conn)
	for _, cut := range []int{0, 1, 3, 4, 10, strings.Index(next, "\n") + 1, len(next) - 6, len(next)} {
		_, err := io.WriteString(conn, post(api, "first")+next[:cut])
		require.NoError(t, err)
		echoed(t, replies, "first")
		time.Sleep(10 * time.Millisecond) // for the server to look for more
		_, err = io.WriteString(conn, next[cut:])
		require.NoError(t, err)
		echoed(t, replies, "second")
	}
}

func TestAParkedConnectionEndsWhenIdleOrAtShutdown(t *testing.T) {
	for _, idle := range []time.Duration{50 * time.Millisecond, time.Hour} {
		r, api := crowded(t, Limits{Idle: idle})
		replies := bufio.NewReader(say(t, r.front, post(api, "x")))
		echoed(t, replies, "x")
		if idle == time.Hour {
			r.awaitParked(t)
			require.NoError(t, r.Shutdown(t.Context()))
		}
		_, err := replies.ReadByte()
		require.ErrorIs(t, err, io.EOF)
	}
}

func TestAParkedTLSConnectionShedsItsBuffersAndLosesNoByte(t *testing.T) {
	v, r := newVendor(t, false), newRig(t, Limits{}, nil)
	r.list(t, v)
	r.waiting.Add(maxWaiting)
	_, transport := r.client(t, r.bundle(t, v))
	transport.TLSClientConfig.ServerName = "127.0.0.1"
	raw := say(t, r.front, fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: api\r\n\r\n", v.Listener.Addr()))
	_, err := io.ReadFull(raw, make([]byte, len(established)))
	require.NoError(t, err)
	wire := &gathering{Conn: raw}
	conn := tls.Client(wire, transport.TLSClientConfig)
	require.NoError(t, conn.Handshake())
	require.True(t, shedBuffers(tls.Client(nil, nil)), "crypto/tls has renamed its buffers")

	wire.held = new(bytes.Buffer)
	replies := bufio.NewReader(conn)
	for _, early := range []int{0, 1, 5, 20, 1 << 10, 0} { // bytes of the next record that come with a request
		_, _ = io.WriteString(conn, post(v.Server, "first"))
		first := wire.held.Len()
		_, _ = io.WriteString(conn, post(v.Server, "second"))
		_, err = raw.Write(wire.held.Next(first + early))
		require.NoError(t, err)
		echoed(t, replies, "ok")
		r.awaitParked(t)
		_, err = wire.held.WriteTo(raw)
		require.NoError(t, err)
		echoed(t, replies, "ok")
	}
}

// gathering keeps what is written, once it has somewhere to.
type gathering struct {
	net.Conn
	held *bytes.Buffer
}

func (g *gathering) Write(p []byte) (int, error) {
	if g.held == nil {
		return g.Conn.Write(p)
	}
	return g.held.Write(p)
}

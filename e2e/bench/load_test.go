package bench

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	connections = 32
	variants    = 256 // distinct requests, and distinct replies
	bodyBytes   = 1024
)

// documents returns JSON documents of 1 KB, shaped like an API's and varied in content.
func documents(seed uint64) []string {
	random := rand.New(rand.NewPCG(seed, 0))
	words := strings.Fields("amber birch cedar delta ember fjord grove haven inlet juniper kelp lagoon maple north opal prairie")
	word := func() string { return words[random.IntN(len(words))] }
	all := make([]string, variants)
	for i := range all {
		text := fmt.Sprintf(`{"id":"ord_%016x","email":"%s.%s@example.com","items":[`, random.Uint64(), word(), word())
		for range 7 {
			text += fmt.Sprintf(`{"sku":"%012x","name":"%s %s","quantity":%d,"amount":%d,"created":%q},`, random.Uint64()>>16,
				word(), word(), random.IntN(20), random.IntN(100000), time.Unix(1.7e9+random.Int64N(1e8), 0).UTC().Format(time.RFC3339))
		}
		text = strings.TrimSuffix(text, ",") + `],"note":"`
		for len(text) < bodyBytes {
			text += word() + " "
		}
		all[i] = text[:bodyBytes-2] + `"}`
	}
	return all
}

// route is a way to send calls. The client is minimal, so that it leaves the machine to the proxy.
type route struct {
	address string                      // what is dialled
	host    string                      // the API's HOST:PORT
	prefix  string                      // of the request target
	connect bool                        // ask for a tunnel to host first
	tls     *tls.Config                 // nil for plain HTTP
	status  int                         // that every reply must have
	vary    func(request []byte) []byte // nil sends each as it is
}

func (r route) requests() [][]byte {
	var all [][]byte
	for i, body := range documents(1) {
		all = append(all, fmt.Appendf(nil, "POST %s/orders/%d HTTP/1.1\r\nHost: %s\r\nUser-Agent: bench/1\r\nAccept: application/json\r\n"+
			"Authorization: Bearer 6f1c0b7e9a5d4c3b2a190817f6e5d4c3\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
			r.prefix, i, r.host, len(body), body))
	}
	return all
}

type connection struct {
	net.Conn
	replies *bufio.Reader
}

func (r route) dial() (*connection, error) {
	conn, err := net.Dial("tcp", r.address)
	if err != nil {
		return nil, err
	}
	if r.connect {
		fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", r.host)
		reply, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodConnect})
		if err != nil || reply.StatusCode != http.StatusOK {
			return nil, errors.Join(errors.New("CONNECT was refused"), err, conn.Close())
		}
	}
	if r.tls != nil {
		conn = tls.Client(conn, r.tls)
	}
	return &connection{conn, bufio.NewReader(conn)}, nil
}

func (c *connection) call(request []byte) (*http.Response, error) {
	if err := c.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return nil, err
	}
	if _, err := c.Write(request); err != nil {
		return nil, err
	}
	reply, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return reply, err
}

// load is a pattern of calls.
type load struct {
	duration time.Duration
	rate     int  // calls a second; 0 is as fast as they are answered
	fresh    bool // a new connection for each call
}

// run returns the latency of each call, sorted.
func (l load) run(b *testing.B, r route) []time.Duration {
	requests, start := r.requests(), time.Now()
	latencies, errs := make([][]time.Duration, connections), make([]error, connections)
	var callers sync.WaitGroup
	for i := range connections {
		callers.Go(func() { latencies[i], errs[i] = l.caller(r, requests, start, i) })
	}
	callers.Wait()
	require.NoError(b, errors.Join(errs...))
	return slices.Sorted(slices.Values(slices.Concat(latencies...)))
}

// caller makes every 32nd call, starting from call first.
func (l load) caller(r route, requests [][]byte, start time.Time, first int) (latencies []time.Duration, err error) {
	var conn *connection
	hangUp := func() {
		if conn != nil {
			conn.Close()
			conn = nil
		}
	}
	defer hangUp()
	for n := first; time.Since(start) < l.duration; n += connections {
		if conn == nil {
			if conn, err = r.dial(); err != nil {
				return nil, err
			}
		}
		sent := time.Now()
		if l.rate > 0 {
			// A call held up by the one before it counts from when it was due.
			if due := start.Add(time.Duration(n) * time.Second / time.Duration(l.rate)); due.Before(sent) {
				sent = due
			} else {
				time.Sleep(time.Until(due))
				sent = time.Now()
			}
		}
		request := requests[n%len(requests)]
		if r.vary != nil {
			request = r.vary(request)
		}
		reply, err := conn.call(request)
		if err != nil {
			return nil, err
		}
		if reply.StatusCode != r.status {
			return nil, fmt.Errorf("%s answered %s; want %d", r.address, reply.Status, r.status)
		}
		latencies = append(latencies, time.Since(sent))
		if l.fresh || reply.Close {
			hangUp()
		}
	}
	return latencies, nil
}

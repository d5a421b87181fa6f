package proxy_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func streams(t *testing.T, w *way) {
	for _, kind := range []string{"text/event-stream", "application/x-ndjson"} {
		lines := make(chan string)
		response := w.open(t, w.request(t, "GET", nil, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			w.(http.Flusher).Flush()
			for line := range lines {
				_, _ = io.WriteString(w, line)
				w.(http.Flusher).Flush()
			}
		}))
		reader := bufio.NewReader(response.Body)
		for _, line := range []string{"1\n", "2\n"} {
			lines <- line
			got, err := reader.ReadString('\n')
			require.NoError(t, err)
			require.Equal(t, line, got)
		}
		close(lines)
		_, err := reader.ReadByte()
		require.ErrorIs(t, err, io.EOF)
		w.expectAttempts(t, response.Header, "outcome, response_size", "delivered\t4")
	}
}

func expectContinue(t *testing.T, w *way) {
	handler, requests := watch(say("stored"))
	_, reply := w.do(t, w.request(t, "PUT", strings.NewReader("the body"), handler, "Expect", "100-continue"))
	require.Equal(t, "stored", reply)
	require.Equal(t, "the body", receive(t, requests).body)
	require.Empty(t, requests)
}

func webSocket(t *testing.T, w *way) {
	id := w.handle(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		for message := []byte("welcome"); err == nil; _, message, err = conn.Read(context.Background()) {
			_ = conn.Write(context.Background(), websocket.MessageText, message)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	conn, response, err := websocket.Dial(ctx, w.origin+"/socket", &websocket.DialOptions{HTTPClient: w.client, HTTPHeader: http.Header{caseHeader: {id}}})
	require.NoError(t, err)
	require.NoError(t, conn.Write(ctx, websocket.MessageText, []byte("echo")))
	for _, want := range []string{"welcome", "echo"} {
		_, message, err := conn.Read(ctx)
		require.NoError(t, err)
		require.Equal(t, want, string(message))
	}
	require.NoError(t, conn.Close(websocket.StatusNormalClosure, ""))
	w.expectAttempts(t, response.Header, "status, outcome, request_size > 0, response_size > 0", "101\tdelivered\t1\t1")
}

func grpcCalls(t *testing.T, w *way) {
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	reflection.Register(server)
	security := insecure.NewCredentials()
	if w.tls != nil {
		security = credentials.NewTLS(&tls.Config{RootCAs: w.tls.RootCAs})
	}
	conn, err := grpc.NewClient("passthrough:///"+hostOf(w.origin), grpc.WithContextDialer(w.dial), grpc.WithTransportCredentials(security))
	require.NoError(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(t.Context(), caseHeader, w.handle(server.ServeHTTP)), harness.Patience)
	defer cancel()
	expect := func(md metadata.MD, want string) {
		if w.tls != nil || !w.transparent { // redirected HTTP/2 without TLS is only tunnelled
			w.expectAttempts(t, http.Header{"Outrigger-Call-Id": md["outrigger-call-id"]}, "status, outcome", "200\t"+want)
		}
	}

	var header, trailer metadata.MD
	_, err = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{}, grpc.Header(&header))
	require.NoError(t, err)
	expect(header, "delivered")
	_, err = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{Service: "none"}, grpc.Header(&header), grpc.Trailer(&trailer))
	require.Equal(t, codes.NotFound, status.Code(err), err)
	expect(metadata.Join(header, trailer), "permanent")

	stream, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
	require.NoError(t, err)
	for range 3 {
		require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
		reply, err := stream.Recv()
		require.NoError(t, err)
		require.NotEmpty(t, reply.GetListServicesResponse().GetService())
	}
	require.NoError(t, stream.CloseSend())
	_, err = stream.Recv()
	require.ErrorIs(t, err, io.EOF)
	header, _ = stream.Header()
	expect(header, "delivered")
}

// filler is an endless body that costs nothing to make.
type filler struct{}

func (filler) Read(p []byte) (int, error) { return len(p), nil }

// hugeBodies moves 96 MiB each way, or 1 GiB if OUTRIGGER_TEST_HUGE is set.
func hugeBodies(t *testing.T, w *way) {
	size := int64(96 << 20)
	if os.Getenv("OUTRIGGER_TEST_HUGE") != "" {
		size = 1 << 30
	}
	before := w.peakMemory(t)
	response := w.open(t, w.request(t, "POST", io.LimitReader(filler{}, size), func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.CopyN(w, filler{}, n)
	}))
	n, err := io.Copy(io.Discard, response.Body)
	require.NoError(t, err)
	require.Equal(t, size, n)
	require.Less(t, w.peakMemory(t)-before, 40<<20)
	require.Equal(t, "none", response.Header.Get("Outrigger-Retry"))
	w.expectAttempts(t, response.Header, "request_size, response_size", fmt.Sprintf("%d\t%d", size, size))
	w.expect(t, "SELECT reason, retryable FROM calls WHERE id = '"+response.Header.Get("Outrigger-Call-Id")+"'", "body_too_large\tfalse")
}

// peakMemory is 0 on a system without /proc.
func (s *site) peakMemory(t *testing.T) int {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.agentPid))
	if err != nil {
		return 0
	}
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(text)[1]))
	require.NoError(t, err)
	return kilobytes << 10
}

func (s *site) halfClosedTunnel(t *testing.T) {
	listener, address := s.listen(t)
	client, err := s.dial(t.Context(), address)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.SetDeadline(time.Now().Add(harness.Patience)))
	question := "\x01" + rand.Text()
	_, _ = io.WriteString(client, question)
	require.NoError(t, client.(*net.TCPConn).CloseWrite())

	go func() {
		if server, err := listener.Accept(); err == nil {
			asked, _ := io.ReadAll(server)
			_, _ = io.WriteString(server, strings.Repeat(string(asked), 10_000))
			server.Close()
		}
	}()
	answer, err := io.ReadAll(client)
	require.NoError(t, err)
	require.True(t, strings.Repeat(question, 10_000) == string(answer))
	// The record is written when the agent has closed both sockets.
	_, port, _ := net.SplitHostPort(address)
	s.expect(t, "SELECT method, request_size, response_size FROM attempts WHERE url LIKE '%:"+port+"'",
		fmt.Sprintf("CONNECT\t%d\t%d", len(question), len(answer)))
}

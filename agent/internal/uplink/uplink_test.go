package uplink

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collogspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// peer is the far end of the protocol, scripted to misbehave as a real collector cannot be made to.
type peer struct {
	control.UnimplementedControlServer
	collogspb.UnimplementedLogsServiceServer
	streams chan control.Control_ConnectServer
	hangUp  chan struct{}

	mu       sync.Mutex
	token    string
	throttle int      // how many exports to refuse as too many
	stored   []string // the API of each record
}

func (p *peer) Connect(stream control.Control_ConnectServer) error {
	p.streams <- stream
	select {
	case <-stream.Context().Done():
	case <-p.hangUp:
	}
	return nil
}

func (p *peer) Export(ctx context.Context, request *collogspb.ExportLogsServiceRequest) (*collogspb.ExportLogsServiceResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if metadata.ValueFromIncomingContext(ctx, "authorization")[0] != "Bearer "+p.token {
		return nil, status.Error(codes.Unauthenticated, "unknown token")
	}
	if p.throttle > 0 {
		p.throttle--
		return nil, status.Error(codes.ResourceExhausted, "slow down")
	}
	var apis []string
	for _, record := range request.ResourceLogs[0].ScopeLogs[0].LogRecords {
		for _, attribute := range record.Attributes {
			if attribute.Key == "outrigger.api" {
				apis = append(apis, attribute.Value.GetStringValue())
			}
		}
	}
	if slices.Contains(apis, "poison") {
		return nil, status.Error(codes.InvalidArgument, "poison")
	}
	p.stored = append(p.stored, apis...)
	return &collogspb.ExportLogsServiceResponse{}, nil
}

func (p *peer) records() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.stored)
}

// worker runs each retry until it is released, and spools a record named for what happened.
type worker struct {
	spool   *spool.Spool
	release chan struct{}
}

func (w *worker) record(what string) { w.spool.Add(spool.Urgent, encoded(what)) }

func (w *worker) Configure(*control.Config) error                 { return nil }
func (w *worker) Share(*control.Sharers)                          {}
func (w *worker) Describe(s *control.Status)                      { s.TrustFailures = map[string]uint64{"bad\xff": 1} }
func (w *worker) Decline(_ *control.Retry, cause call.Cause)      { w.record(string(cause)) }
func (w *worker) Probe(context.Context, *control.Probe)           { w.record("probed") }
func (w *worker) DeclineProbe(_ *control.Probe, cause call.Cause) { w.record("probe " + string(cause)) }
func (w *worker) Retry(ctx context.Context, _ *control.Retry) (gated, delivered bool) {
	select {
	case <-w.release:
		w.record("retried")
	case <-ctx.Done():
		w.record("cut short")
	}
	return true, false
}

func encoded(api string) []byte {
	return call.AppendOTLP(nil, &call.Record{Kind: call.KindLive, ID: call.NewID(), API: api, Start: time.Now()})
}

type rig struct {
	*Uplink
	t              *testing.T
	peer           *peer
	worker         *worker
	stream         control.Control_ConnectServer
	dir, tokenFile string
}

// start connects an uplink, over TLS, to the second of two addresses.
func start(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), peer: &peer{hangUp: make(chan struct{}), token: "first", streams: make(chan control.Control_ConnectServer, 1)}}
	donor := httptest.NewTLSServer(nil) // for its certificate, and an address that refuses
	donor.Close()
	caFile := filepath.Join(r.dir, "ca.pem")
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	r.tokenFile = filepath.Join(r.dir, "token")
	require.NoError(t, os.WriteFile(r.tokenFile, []byte("first\r\n"), 0o600))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: donor.TLS.Certificates})))
	control.RegisterControlServer(server, r.peer)
	collogspb.RegisterLogsServiceServer(server, r.peer)
	go func() { assert.NoError(t, server.Serve(listener)) }()
	t.Cleanup(server.Stop)

	log := slog.New(slog.DiscardHandler)
	records, err := spool.Open(r.dir, 64<<20, log)
	require.NoError(t, err)
	t.Cleanup(records.Close)
	r.worker = &worker{spool: records, release: make(chan struct{})}
	r.Uplink, err = New(Options{
		Collectors: []string{donor.Listener.Addr().String(), listener.Addr().String()},
		CAFile:     caFile, TokenFile: r.tokenFile, Spool: records, Log: log,
	})
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, r.Run(t.Context(), r.worker)) })
	t.Cleanup(running.Wait)

	r.stream = <-r.peer.streams
	hello := r.await(func(*control.AgentMessage) bool { return true }).GetHello()
	require.EqualValues(t, capacity, hello.GetCapacity())
	require.NoError(t, r.stream.Send(&control.CollectorMessage{Message: &control.CollectorMessage_Config{Config: &control.Config{}}}))
	r.eventually(r.Reachable)
	return r
}

func (r *rig) eventually(condition func() bool) {
	r.t.Helper()
	require.Eventually(r.t, condition, time.Minute, time.Millisecond)
}

func (r *rig) await(wanted func(*control.AgentMessage) bool) *control.AgentMessage {
	for {
		message, err := r.stream.Recv()
		require.NoError(r.t, err)
		if wanted(message) {
			return message
		}
	}
}

func (r *rig) finished() *control.Finished {
	return r.await(func(m *control.AgentMessage) bool { return m.GetFinished() != nil }).GetFinished()
}

func (r *rig) errand(id string, startBy int64) {
	require.NoError(r.t, r.stream.Send(&control.CollectorMessage{Message: &control.CollectorMessage_Retry{
		Retry: &control.Retry{ErrandId: []byte(id), StartByMs: startBy},
	}}))
}

func (r *rig) shipped() []string {
	require.NoError(r.t, r.worker.spool.Drain(r.t.Context()))
	return r.peer.records()
}

func TestErrands(t *testing.T) {
	r := start(t)
	r.errand("stale", -1)
	require.Equal(t, "stale", string(r.finished().GetErrandId()))
	require.Equal(t, []string{"order_expired"}, r.shipped())

	for range capacity {
		r.errand("held", math.MaxInt64)
	}
	r.errand("surplus", math.MaxInt64)
	require.Equal(t, "surplus", string(r.finished().GetErrandId()))
	require.Equal(t, []string{"agent_busy"}, r.shipped()[1:])

	for _, startBy := range []int64{-1, math.MaxInt64} {
		require.NoError(t, r.stream.Send(&control.CollectorMessage{Message: &control.CollectorMessage_Probe{Probe: &control.Probe{StartByMs: startBy}}}))
	}
	r.eventually(func() bool { return len(r.peer.records()) == 4 })
	require.Equal(t, []string{"probe order_expired", "probed"}, r.shipped()[2:])

	close(r.worker.release)
	for range capacity {
		require.True(t, r.finished().GetGated())
	}
	require.Len(t, r.shipped(), 4+capacity)
}

func TestDrainDeclinesNewErrandsAndCutsSlowOnesShort(t *testing.T) {
	r := start(t)
	r.errand("slow", math.MaxInt64)
	r.errand("marker", -1)
	r.finished()

	grace, end := context.WithCancel(t.Context())
	var draining sync.WaitGroup
	draining.Go(func() { r.Drain(grace) })
	r.await(func(m *control.AgentMessage) bool { return m.GetStatus().GetDraining() })
	r.errand("late", math.MaxInt64)
	require.Equal(t, "late", string(r.finished().GetErrandId()))
	end()
	draining.Wait()
	require.Equal(t, []string{"order_expired", "agent_busy", "cut short"}, r.shipped())
}

func TestAnErrandOnItsWayToALeavingAgentIsDeclined(t *testing.T) {
	r := start(t)
	r.errand("marker", -1)
	r.finished()
	r.Drain(t.Context())
	var leaving sync.WaitGroup
	leaving.Go(func() { r.Leave(t.Context()) })
	var err error
	for err == nil {
		_, err = r.stream.Recv()
	}
	require.ErrorIs(t, err, io.EOF)
	r.errand("late", math.MaxInt64)
	close(r.peer.hangUp)
	leaving.Wait()
	require.Equal(t, []string{"order_expired", "agent_busy"}, r.shipped())
}

func TestRecordsWaitOutARefusedToken(t *testing.T) {
	r := start(t)
	r.peer.mu.Lock()
	r.peer.token = "second"
	r.peer.mu.Unlock()
	r.worker.record("kept")
	r.eventually(func() bool { return !r.Reachable() })

	require.NoError(t, os.WriteFile(r.tokenFile, []byte("second"), 0o600))
	require.Equal(t, []string{"kept"}, r.shipped())
	r.eventually(r.Reachable)
}

func TestRecordsWaitOutThrottling(t *testing.T) {
	r := start(t)
	r.peer.mu.Lock()
	r.peer.throttle = 2
	r.peer.mu.Unlock()
	r.worker.record("kept")
	require.Equal(t, []string{"kept"}, r.shipped())
}

func TestARefusedRecordDoesNotBlockTheRest(t *testing.T) {
	r := start(t)
	// The peer takes 4 MiB, gRPC's default.
	huge := call.AppendOTLP(nil, &call.Record{Kind: call.KindLive, ID: call.NewID(), API: "huge", Sealed: make([]byte, 5<<20)})
	for _, record := range [][]byte{encoded("a"), encoded("poison"), encoded("b"), encoded("c"), huge} {
		r.worker.spool.Add(spool.Ordinary, record)
	}
	require.ElementsMatch(t, []string{"a", "b", "c"}, r.shipped())
	require.EqualValues(t, 2, r.worker.spool.Stats().Dropped[spool.LossRejected])
	setAside, err := os.ReadDir(filepath.Join(r.dir, "quarantine"))
	require.NoError(t, err)
	require.Len(t, setAside, 2)
}

func TestClearTextOnlyOnLoopback(t *testing.T) {
	for want, cases := range map[string][][]string{
		"insecure": {{"127.0.0.1:1"}, {"[::1]:1", "localhost:1"}},
		"tls":      {{"collector.test:1"}, {"192.0.2.1:1"}, {"127.0.0.1:1", "localhost.test:1"}},
	} {
		for _, addresses := range cases {
			transport, err := transportFor(addresses, "")
			require.NoError(t, err)
			require.Equal(t, want, transport.Info().SecurityProtocol, addresses)
		}
	}
	for _, bad := range []string{"localhost", "http://localhost:1", ":4317", "localhost:99999"} {
		_, err := transportFor([]string{bad}, "")
		require.ErrorContains(t, err, "want HOST:PORT")
	}
}

func TestSavedConfig(t *testing.T) {
	dir := t.TempDir()
	got, err := SavedConfig(dir)
	require.NoError(t, err)
	require.Nil(t, got)

	config := &control.Config{Workload: "shop", Keys: []*control.Key{{Id: "a", Secret: []byte("key")}}}
	require.NoError(t, SaveConfig(dir, config))
	got, err = SavedConfig(dir)
	require.NoError(t, err)
	require.True(t, proto.Equal(config, got))
	info, err := os.Stat(filepath.Join(dir, savedName))
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())

	require.NoError(t, os.WriteFile(filepath.Join(dir, savedName), []byte("\xff"), 0o600))
	_, err = SavedConfig(dir)
	require.ErrorContains(t, err, "damaged")
}

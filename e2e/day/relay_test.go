package day

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// relay stands between the agents and the collector. It gives each live record the start and the duration
// of its step, and changes nothing else, so that to the collector the day is a spool that arrives late.
// Breakers, retries and people act in real time, after the day's end.
type relay struct {
	collector *grpc.ClientConn
	keys      seal.Keys
	origin    time.Time
	steps     []step
}

func (r *relay) start(t *testing.T, collector string) (address string) {
	var err error
	r.collector, err = grpc.NewClient(collector, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(verbatim{})))
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.ForceServerCodec(verbatim{}), grpc.UnknownServiceHandler(r.pass),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Stop(); _ = r.collector.Close() })
	return listener.Addr().String()
}

func (r *relay) pass(_ any, agent grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(agent)
	headers, _ := metadata.FromIncomingContext(agent.Context())
	collector, err := r.collector.NewStream(metadata.NewOutgoingContext(agent.Context(), headers), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		defer func() { _ = collector.CloseSend() }()
		for message := []byte(nil); agent.RecvMsg(&message) == nil; {
			if strings.HasSuffix(method, "/Export") {
				message = r.backdate(message)
			}
			if sent := message; collector.SendMsg(&sent) != nil {
				return
			}
		}
	}()
	for err == nil {
		var message []byte
		if err = collector.RecvMsg(&message); err == nil {
			err = agent.SendMsg(&message)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (r *relay) backdate(request []byte) []byte {
	var batch []byte
	for _, record := range must(call.DecodeRequest(request)) {
		if record.Kind == call.KindLive {
			s, madeAs := r.steps[must(strconv.Atoi(must(url.Parse(record.URL)).Query().Get("step")))], record.ID
			record.Start, record.Duration = r.origin.Add(s.at), s.took
			// An id holds its call's time, and a request is sealed under its id.
			binary.BigEndian.PutUint64(record.ID[:8], uint64(record.Start.UnixMilli())<<16|uint64(binary.BigEndian.Uint16(madeAs[6:])))
			if len(record.Sealed) > 0 {
				record.Sealed = must(r.keys.Seal(record.ID, must(r.keys.Open(madeAs, record.Sealed))))
			}
		}
		batch = call.AppendOTLP(batch, &record)
	}
	return append(call.ExportPrefix(len(batch)), batch...)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// verbatim is a codec for messages that are passed on unread.
type verbatim struct{}

func (verbatim) Name() string                  { return "proto" }
func (verbatim) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }
func (verbatim) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = append([]byte{}, data...)
	return nil
}

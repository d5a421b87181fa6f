package sdk

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outrigger-io/outrigger/plugins/protocol"
)

// direct also serves the socket of Needs.direct, once it is configured.
type direct struct{ protocol.TransformServer }

func (d direct) Configure(ctx context.Context, setup *protocol.Setup) (*protocol.Needs, error) {
	needs, err := d.TransformServer.Configure(ctx, setup)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(os.Getenv(plugin.EnvUnixSocketDir), protocol.DirectSocket))
	if err != nil {
		return nil, err
	}
	go func() {
		defer listener.Close() // the agent then uses gRPC
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go d.serve(protocol.NewLine(conn))
		}
	}()
	needs.Direct = true
	return needs, nil
}

func (d direct) serve(line *protocol.Line) {
	defer line.Close()
	for {
		call, method := &protocol.Call{}, d.Request
		if line.Receive(call) != nil {
			return
		}
		if call.Reply != nil {
			method = d.Response
		}
		change, err := method(context.Background(), call)
		if err == nil {
			if err = line.Send(&protocol.Answer{Change: change}); err != nil && !errors.Is(err, proto.Error) {
				return
			}
		}
		if err != nil && line.Send(&protocol.Answer{Error: strings.ToValidUTF8(status.Convert(err).Message(), "?")}) != nil {
			return
		}
	}
}

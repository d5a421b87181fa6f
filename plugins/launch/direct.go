package launch

import (
	"context"
	"errors"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/outrigger-io/outrigger/plugins/protocol"
)

// maxLines bounds the descriptors that one plugin takes. Further calls at once share its gRPC connection.
const maxLines = 32

// direct is a client that prefers the socket of Needs.direct, and fails as gRPC would.
// It heeds a context's deadline, but not its cancellation.
type direct struct {
	protocol.TransformClient
	path  string
	idle  chan *protocol.Line
	taken chan struct{} // one for each open line
}

// newDirect closes its lines when ctx ends.
func newDirect(ctx context.Context, client protocol.TransformClient, path string) *direct {
	d := &direct{client, path, make(chan *protocol.Line, maxLines), make(chan struct{}, maxLines)}
	context.AfterFunc(ctx, func() {
		for range maxLines {
			select {
			case line := <-d.idle:
				line.Close()
			case d.taken <- struct{}{}:
			}
		}
	})
	return d
}

func (d *direct) Request(ctx context.Context, call *protocol.Call, options ...grpc.CallOption) (*protocol.Change, error) {
	if line := d.take(); line != nil {
		return d.ask(ctx, line, call)
	}
	return d.TransformClient.Request(ctx, call, options...)
}

func (d *direct) Response(ctx context.Context, call *protocol.Call, options ...grpc.CallOption) (*protocol.Change, error) {
	if line := d.take(); line != nil {
		return d.ask(ctx, line, call)
	}
	return d.TransformClient.Response(ctx, call, options...)
}

// take returns nil if no line is to be had.
func (d *direct) take() *protocol.Line {
	select {
	case line := <-d.idle:
		return line
	default:
	}
	select {
	case d.taken <- struct{}{}:
	default:
		return nil
	}
	conn, err := net.Dial("unix", d.path)
	if err != nil {
		<-d.taken
		return nil
	}
	return protocol.NewLine(conn)
}

func (d *direct) ask(ctx context.Context, line *protocol.Line, call *protocol.Call) (*protocol.Change, error) {
	deadline, _ := ctx.Deadline()
	_ = line.SetDeadline(deadline) // a failure shows in the write
	var answer protocol.Answer
	err := line.Send(call)
	if err == nil {
		err = line.Receive(&answer)
	}
	if err != nil {
		line.Close()
		<-d.taken
		return nil, status.Error(codeOf(err), err.Error())
	}
	if d.idle <- line; answer.Change == nil {
		return nil, status.Error(codes.Unknown, answer.Error)
	}
	return answer.Change, nil
}

func codeOf(err error) codes.Code {
	_, tooLarge := errors.AsType[*protodelim.SizeTooLargeError](err)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return codes.DeadlineExceeded
	case tooLarge || errors.Is(err, proto.Error):
		return codes.Internal
	}
	return codes.Unavailable
}

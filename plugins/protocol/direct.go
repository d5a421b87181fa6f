package protocol

import (
	"bufio"
	"net"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
)

// DirectSocket is the file name of the socket that Needs.direct offers.
const DirectSocket = "direct"

// Line is a connection to that socket. It is for one goroutine at a time.
type Line struct {
	net.Conn
	buffers *bufio.ReadWriter
}

// NewLine takes over a connection.
func NewLine(conn net.Conn) *Line {
	return &Line{conn, bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn))}
}

// Send writes nothing if the message cannot be encoded.
func (l *Line) Send(m proto.Message) error {
	if _, err := protodelim.MarshalTo(l.buffers, m); err != nil {
		return err
	}
	return l.buffers.Flush()
}

// Receive refuses a message over MaxMessage.
func (l *Line) Receive(m proto.Message) error {
	return protodelim.UnmarshalOptions{MaxSize: MaxMessage}.UnmarshalFrom(l.buffers.Reader, m)
}

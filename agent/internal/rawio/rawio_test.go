package rawio

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func pair(t *testing.T) (near, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	near, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	far, err = listener.AcceptTCP()
	require.NoError(t, err)
	t.Cleanup(func() {
		near.Close()
		far.Close()
	})
	return near, far
}

func TestMoreThanASocketHoldsPassesWhole(t *testing.T) {
	near, far := pair(t)
	sent := make([]byte, 16<<20)
	rand.Read(sent)
	go func() {
		writer := Wrap(near)
		n, err := writer.Write(sent)
		assert.Equal(t, len(sent), n, err)
		assert.NoError(t, writer.CloseWrite())
	}()
	received, err := io.ReadAll(Wrap(far))
	require.NoError(t, err)
	require.True(t, bytes.Equal(sent, received))
}

func TestFailuresAreThoseOfNet(t *testing.T) {
	for name, spoil := range map[string]func(near, far *net.TCPConn){
		"a deadline":    func(near, _ *net.TCPConn) { _ = near.SetDeadline(time.Unix(1, 0)) },
		"its own close": func(near, _ *net.TCPConn) { near.Close() },
		"a reset": func(_, far *net.TCPConn) {
			_ = far.SetLinger(0)
			far.Close()
		},
	} {
		failures := func(wrap func(*net.TCPConn) net.Conn) (found []string) {
			near, far := pair(t)
			conn := wrap(near)
			spoil(near, far)
			for _, transfer := range []func([]byte) (int, error){conn.Read, conn.Write} {
				n, err := transfer(make([]byte, 1))
				require.Zero(t, n)
				require.IsType(t, &net.OpError{}, err, name)
				found = append(found, strings.Replace(err.Error(), near.LocalAddr().String()+"->"+near.RemoteAddr().String(), "", 1))
			}
			return found
		}
		assert.Equal(t, failures(func(c *net.TCPConn) net.Conn { return c }), failures(func(c *net.TCPConn) net.Conn { return Wrap(c) }), name)
	}
}

func TestAWriteThatTimesOutCountsWhatLeft(t *testing.T) {
	near, far := pair(t)
	received := make(chan int64)
	go func() {
		first, _ := io.CopyN(io.Discard, far, 1)
		_ = near.SetWriteDeadline(time.Unix(1, 0))
		<-received
		rest, _ := io.Copy(io.Discard, far)
		received <- first + rest
	}()
	n, err := Wrap(near).Write(make([]byte, 64<<20))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, near.CloseWrite())
	received <- 0
	require.EqualValues(t, n, <-received)
}

func TestPollNeverWaits(t *testing.T) {
	near, far := pair(t)
	conn, buffer := Wrap(near), make([]byte, 1)
	_, err := conn.Poll(buffer)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	_, err = io.WriteString(far, "ab")
	require.NoError(t, err)
	_, err = conn.Read(buffer)
	require.NoError(t, err)
	_, err = conn.Poll(buffer)
	require.NoError(t, err)
	require.Equal(t, "b", string(buffer))
}

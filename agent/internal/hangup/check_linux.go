package hangup

import (
	"net"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/outrigger-io/outrigger/agent/internal/redirect"
)

func check(conn *net.TCPConn) State {
	polled := []unix.PollFd{{Events: unix.POLLRDHUP}}
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			polled[0].Fd = int32(fd)
			_, _ = unix.Poll(polled, 0) // a failure leaves no events
		})
	}
	switch events := polled[0].Revents; {
	case err != nil || events&(unix.POLLERR|unix.POLLHUP) != 0 || closedOnThisHost(conn):
		return Gone
	case events&unix.POLLRDHUP != 0:
		return HalfClosed
	}
	return Present
}

// closedOnThisHost finds a close that cannot arrive, because it is queued behind unsent bytes.
// From another host, such a close shows once that host gives up and a keep-alive draws a reset.
func closedOnThisHost(conn *net.TCPConn) bool {
	a, known := otherEnd(conn)
	return known && a.Inode == 0 && a.State != unix.BPF_TCP_ESTABLISHED
}

func user(conn *net.TCPConn) string {
	if a, known := otherEnd(conn); known && a.Inode != 0 {
		return strconv.FormatUint(uint64(a.User), 10)
	}
	return ""
}

func otherEnd(conn *net.TCPConn) (_ answer, known bool) {
	from, to := conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort()
	if original, err := redirect.OriginalDestination(conn); err == nil {
		to = original
	}
	return sockets.find(from, to)
}

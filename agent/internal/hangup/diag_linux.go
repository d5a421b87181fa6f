package hangup

import (
	"encoding/binary"
	"net/netip"
	"sync"

	"golang.org/x/sys/unix"
)

// The messages of sock_diag(7), from linux/inet_diag.h.
type (
	socketID struct {
		FromPort, ToPort [2]byte
		From, To         [16]byte
		Interface        uint32
		Cookie           uint64
	}
	question struct {
		unix.NlMsghdr
		Family, Protocol, Extensions, _ uint8
		States                          uint32
		ID                              socketID
	}
	answer struct {
		unix.NlMsghdr
		Family, State, Timer, Retransmits uint8
		ID                                socketID
		Expires, Unread, Unsent, User     uint32
		Inode                             uint32 // 0 once no process has the socket
	}
)

// socketTable asks the kernel about the sockets of this network namespace, which takes no privilege.
type socketTable struct {
	mu     sync.Mutex
	fd     int // kept open, since it is needed most when descriptors are short
	opened bool
}

var sockets socketTable

// find describes a TCP socket, if it is here.
func (t *socketTable) find(from, to netip.AddrPort) (_ answer, known bool) {
	q := question{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0), ID: socketID{Cookie: ^uint64(0)}}
	q.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(q)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if from.Addr().Unmap().Is4() {
		q.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(q.ID.FromPort[:], from.Port())
	binary.BigEndian.PutUint16(q.ID.ToPort[:], to.Port())
	copy(q.ID.From[:], from.Addr().Unmap().AsSlice())
	copy(q.ID.To[:], to.Addr().Unmap().AsSlice())

	a, err := t.ask(q)
	return a, err == nil && a.Type == unix.SOCK_DIAG_BY_FAMILY
}

func (t *socketTable) ask(q question) (a answer, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.opened {
		if t.fd, err = unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG); err != nil {
			return a, err
		}
		t.opened = true
	}
	var buffer [512]byte
	n, err := binary.Encode(buffer[:], binary.NativeEndian, q)
	if err == nil {
		_, err = unix.Write(t.fd, buffer[:n]) // the kernel has answered when this returns
	}
	if err == nil {
		n, err = unix.Read(t.fd, buffer[:])
	}
	if err == nil {
		_, err = binary.Decode(buffer[:n], binary.NativeEndian, &a)
	}
	return a, err
}

package redirect

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// OriginalDestination returns the address that the client of an accepted TCP
// connection dialled, or ErrNotRedirected if that was the listener itself.
func OriginalDestination(conn net.Conn) (netip.AddrPort, error) {
	socket, isSocket := conn.(syscall.Conn)
	tcp, isTCP := conn.LocalAddr().(*net.TCPAddr)
	if !isSocket || !isTCP {
		return netip.AddrPort{}, fmt.Errorf("original destination: %T is not a TCP socket", conn)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("original destination: %w", err)
	}
	local := netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
	lookup := original6
	if local.Addr().Is4() {
		lookup = original4
	}
	var original netip.AddrPort
	var lookupErr error
	err = raw.Control(func(fd uintptr) { original, lookupErr = lookup(int(fd)) })
	switch err = errors.Join(err, lookupErr); {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOPROTOOPT), original == local:
		return netip.AddrPort{}, ErrNotRedirected
	case err != nil:
		return netip.AddrPort{}, fmt.Errorf("original destination: %w", err)
	}
	return original, nil
}

// x/sys has no getsockopt for a socket address, so these two borrow the
// getters of structures that begin with enough room for one.

func original4(fd int) (netip.AddrPort, error) {
	value, err := unix.GetsockoptIPv6Mreq(fd, unix.SOL_IP, unix.SO_ORIGINAL_DST)
	if err != nil {
		return netip.AddrPort{}, err
	}
	sockaddr := value.Multiaddr
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(sockaddr[4:8])), binary.BigEndian.Uint16(sockaddr[2:4])), nil
}

func original6(fd int) (netip.AddrPort, error) {
	value, err := unix.GetsockoptIPv6MTUInfo(fd, unix.SOL_IPV6, unix.SO_ORIGINAL_DST)
	if err != nil {
		return netip.AddrPort{}, err
	}
	port := binary.BigEndian.Uint16(binary.NativeEndian.AppendUint16(nil, value.Addr.Port))
	return netip.AddrPortFrom(netip.AddrFrom16(value.Addr.Addr), port), nil
}

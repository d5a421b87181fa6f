package child

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection takes one while its server is starting or restarting.
const firstPort, lastPort = 20000, 32000

var reservations struct {
	sync.Mutex
	held []net.PacketConn
}

// FreePort returns an unused loopback TCP port. For as long as this process
// lives it holds the UDP port of the same number, which tells every other
// caller, in any process, that the number is spoken for.
func FreePort() (int, error) {
	for range 1000 {
		port := firstPort + rand.IntN(lastPort-firstPort)
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		marker, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		l, err := net.Listen("tcp", addr)
		if err != nil {
			marker.Close()
			continue
		}
		l.Close()
		reservations.Lock()
		reservations.held = append(reservations.held, marker)
		reservations.Unlock()
		return port, nil
	}
	return 0, errors.New("no free port on 127.0.0.1")
}

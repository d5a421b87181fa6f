package hangup

import "net"

// User is the id of the user whose process made the connection, or empty if that is not on this host or cannot be told.
func User(conn net.Conn) string {
	if tcp := tcpOf(conn); tcp != nil {
		return user(tcp)
	}
	return ""
}

//go:build !linux

package hangup

import "net"

func check(*net.TCPConn) State { return Present }
func user(*net.TCPConn) string { return "" }

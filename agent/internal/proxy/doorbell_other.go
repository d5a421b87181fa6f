//go:build !linux

package proxy

import (
	"context"
	"net"
	"time"
)

// doorbell takes no connection here, so each waits on a goroutine.
type doorbell struct{}

func (*doorbell) start(context.Context)                      {}
func (*doorbell) await(*net.TCPConn, time.Time, func()) bool { return false }
func (*doorbell) expire(time.Time)                           {}

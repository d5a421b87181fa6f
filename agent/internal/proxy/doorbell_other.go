//go:build !linux

package proxy

import (
	"context"
	"syscall"
	"time"
)

// doorbell takes no connection here, so each waits on a goroutine.
type doorbell struct{}

func (*doorbell) start(context.Context)                      {}
func (*doorbell) await(syscall.Conn, time.Time, func()) bool { return false }
func (*doorbell) expire(time.Time)                           {}

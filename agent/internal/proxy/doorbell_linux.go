package proxy

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// doorbell waits for many connections at once, which saves each the stack of a goroutine.
type doorbell struct {
	mu       sync.Mutex
	poller   int
	sleepers map[int32]sleeper // nil unless it is running
	lastID   int32
}

type sleeper struct {
	socket syscall.RawConn
	until  time.Time
	ring   func()
}

// start serves until ctx ends, and then rings for all. If it fails, await takes nothing.
func (d *doorbell) start(ctx context.Context) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true) // so that the runtime polls it; SetReadDeadline tells if it does not
	file := os.NewFile(uintptr(fd), "epoll")
	raw, err := file.SyscallConn()
	if err != nil || file.SetReadDeadline(time.Time{}) != nil {
		file.Close()
		return
	}
	d.poller, d.sleepers = fd, map[int32]sleeper{}
	context.AfterFunc(ctx, func() {
		d.mu.Lock()
		for id := range d.sleepers {
			d.wake(id)
		}
		d.sleepers = nil
		d.mu.Unlock()
		file.Close()
	})
	go func() { _ = raw.Read(d.answer) }() // until the file is closed
}

func (d *doorbell) answer(poller uintptr) (done bool) {
	var events [64]unix.EpollEvent
	for {
		n, err := unix.EpollWait(int(poller), events[:], 0)
		if n <= 0 && !errors.Is(err, unix.EINTR) {
			return false
		}
		d.mu.Lock()
		for _, event := range events[:max(n, 0)] {
			d.wake(event.Fd)
		}
		d.mu.Unlock()
	}
}

// await has ring called once, on a goroutine of its own, when the connection can be read or soon after a time.
// It reports false if it cannot.
func (d *doorbell) await(conn syscall.Conn, until time.Time, ring func()) (taken bool) {
	socket, err := conn.SyscallConn()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastID++
	if _, used := d.sleepers[d.lastID]; err != nil || used || d.sleepers == nil {
		return false
	}
	_ = socket.Control(func(fd uintptr) {
		taken = unix.EpollCtl(d.poller, unix.EPOLL_CTL_ADD, int(fd), &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: d.lastID}) == nil
	})
	if taken {
		d.sleepers[d.lastID] = sleeper{socket, until, ring}
	}
	return taken
}

func (d *doorbell) expire(now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, s := range d.sleepers {
		if now.After(s.until) {
			d.wake(id)
		}
	}
}

// wake needs d.mu.
func (d *doorbell) wake(id int32) {
	if s, ok := d.sleepers[id]; ok {
		delete(d.sleepers, id)
		// A socket that has been closed has left the poller by itself.
		_ = s.socket.Control(func(fd uintptr) { _ = unix.EpollCtl(d.poller, unix.EPOLL_CTL_DEL, int(fd), nil) })
		go s.ring()
	}
}

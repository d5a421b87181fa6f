package rawio

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These are the socket's own calls, which pass by the checks that files need.

func receive(fd uintptr, p []byte) (int, syscall.Errno) { return call(unix.SYS_RECVFROM, fd, p, 0) }

func send(fd uintptr, p []byte) (int, syscall.Errno) {
	return call(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL)
}

// Only the monitor preempts a busy goroutine, and in an idle process it sleeps until the next timer. So the
// first call of each spell is an ordinary one, which wakes it, and the spell's timer bounds its next sleep.
const spell = 10 * time.Millisecond

var (
	inSpell  atomic.Bool
	spellEnd = time.AfterFunc(spell, func() { inSpell.Store(false) })
)

func call(number, fd uintptr, p []byte, flags uintptr) (int, syscall.Errno) {
	var n uintptr
	var errno syscall.Errno
	if data := unsafe.Pointer(unsafe.SliceData(p)); inSpell.Load() || inSpell.Swap(true) {
		n, _, errno = syscall.RawSyscall6(number, fd, uintptr(data), uintptr(len(p)), flags, 0, 0)
	} else {
		spellEnd.Reset(spell)
		n, _, errno = syscall.Syscall6(number, fd, uintptr(data), uintptr(len(p)), flags, 0, 0)
	}
	return max(int(n), 0), errno
}

package rawio

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

// transfer is one read or write. It is pooled with its callbacks, which would otherwise be allocated for each.
type transfer struct {
	buffer []byte
	done   int
	errno  syscall.Errno

	read, write func(fd uintptr) (over bool)
	poll        func(fd uintptr)
}

var transfers = sync.Pool{New: func() any {
	t := new(transfer)
	t.read, t.write, t.poll = t.tryRead, t.tryWrite, func(fd uintptr) { t.tryRead(fd) }
	return t
}}

func begin(buffer []byte) *transfer {
	t := transfers.Get().(*transfer)
	t.buffer, t.done, t.errno = buffer, 0, 0
	return t
}

func (t *transfer) tryRead(fd uintptr) (over bool) {
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		t.done, t.errno = receive(fd, t.buffer)
	}
	return t.errno != syscall.EAGAIN
}

func (t *transfer) tryWrite(fd uintptr) (over bool) {
	for t.errno = 0; t.done < len(t.buffer) && (t.errno == 0 || t.errno == syscall.EINTR); {
		var n int
		n, t.errno = send(fd, t.buffer[t.done:])
		t.done += n
	}
	return t.errno != syscall.EAGAIN
}

// end takes the error of the wait, which is a deadline or a close.
func (t *transfer) end(c *Conn, op string, waitErr error) (n int, err error) {
	failure := func(cause error) error {
		return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: cause}
	}
	switch n = t.done; {
	case waitErr != nil:
		err = failure(errors.Unwrap(waitErr)) // which names another operation
	case t.errno == syscall.EAGAIN:
		err = os.ErrDeadlineExceeded
	case t.errno != 0:
		err = failure(os.NewSyscallError(op, t.errno))
	case n == 0 && len(t.buffer) > 0:
		err = io.EOF
	}
	t.buffer = nil
	transfers.Put(t)
	return n, err
}

func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	t := begin(p)
	return t.end(c, "read", c.raw.Read(t.read))
}

// Poll is a Read that fails with os.ErrDeadlineExceeded rather than wait.
func (c *Conn) Poll(p []byte) (int, error) {
	t := begin(p)
	return t.end(c, "read", c.raw.Control(t.poll))
}

func (c *Conn) Write(p []byte) (int, error) {
	t := begin(p)
	return t.end(c, "write", c.raw.Write(t.write))
}

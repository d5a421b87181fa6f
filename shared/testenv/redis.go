package testenv

import (
	"bufio"
	"bytes"
	"net"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/outrigger-io/outrigger/shared/child"
)

// RedisServer is a real redis-server on loopback that keeps nothing on disk.
type RedisServer struct {
	URL  string
	Addr string
	Pid  int // changes at Restart

	t       testing.TB
	command []string
	process *child.Process
}

// Redis starts a server that lasts until the test ends. Any args are added to
// its command line.
func Redis(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	binary := Tool(t, "redis-server", "redis-server")
	port := strconv.Itoa(FreePort(t))
	s := &RedisServer{t: t, Addr: "127.0.0.1:" + port, URL: "redis://127.0.0.1:" + port}
	s.command = append([]string{binary, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir()}, args...)
	s.start()
	t.Cleanup(s.Kill)
	return s
}

func (s *RedisServer) start() {
	s.t.Helper()
	var output bytes.Buffer
	cmd := exec.Command(s.command[0], s.command[1:]...)
	cmd.Stdout, cmd.Stderr = &output, &output
	process, err := child.Start(cmd)
	if err != nil {
		s.t.Fatal(err)
	}
	s.process, s.Pid = process, process.Pid()
	deadline := time.After(time.Minute)
	for !s.answers() {
		select {
		case <-process.Done():
			s.t.Fatalf("redis-server ended at start:\n%s", &output)
		case <-deadline:
			process.Kill()
			s.t.Fatalf("redis-server did not answer:\n%s", &output)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// answers takes any reply as a sign of life, a demand for a password included.
func (s *RedisServer) answers() bool {
	conn, err := net.Dial("tcp", s.Addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte("PING\r\n"))
	_, err = bufio.NewReader(conn).ReadString('\n')
	return err == nil
}

// Kill ends the server as a crash would.
func (s *RedisServer) Kill() { s.process.Kill() }

// Restart kills the server if it is running, and starts an empty one on the same port.
func (s *RedisServer) Restart() {
	s.t.Helper()
	s.Kill()
	s.start()
}

// Freeze makes the server accept connections and answer nothing, until Thaw.
func (s *RedisServer) Freeze() { s.process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *RedisServer) Thaw() { s.process.Signal(syscall.SIGCONT) }

package redirect

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/testenv"
)

const insideVariable = "REDIRECT_TEST_INSIDE"

// inNamespace runs the test again in a new network namespace, and reports
// whether this is that run. The machine's own rules are never touched.
func inNamespace(t *testing.T) bool {
	testenv.Tool(t, "ip", "iproute2")
	if os.Getenv(insideVariable) != "" {
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), insideVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	output, err := cmd.CombinedOutput()
	if errors.Is(err, os.ErrPermission) {
		testenv.Skip(t, "network namespaces need root")
	}
	require.NoError(t, err, "%s", output)
	return false
}

func run(args string) error {
	command := Command()
	command.SilenceErrors, command.SilenceUsage = true, true
	command.SetArgs(strings.Fields(args))
	return command.Execute()
}

// serve answers each connection with one text.
func serve(t *testing.T, address string, answer func(net.Conn) string) {
	l, err := net.Listen("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_, _ = io.WriteString(conn, answer(conn))
			conn.Close()
		}
	}()
}

func TestRules(t *testing.T) {
	if !inNamespace(t) {
		return
	}
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader(`link set lo up
addr add 192.0.2.1/32 dev lo
addr add 192.0.2.200/32 dev lo
addr add 169.254.7.7/32 dev lo
addr add 2001:db8::1/128 dev lo nodad
addr add 2001:db8:1::1/128 dev lo nodad
`)
	output, err := ip.CombinedOutput()
	require.NoError(t, err, "%s", output)

	for _, address := range []string{":443", ":5432"} {
		serve(t, address, func(net.Conn) string { return "direct" })
	}
	for _, address := range []string{"127.0.0.1:7481", "[::1]:7481"} {
		serve(t, address, func(conn net.Conn) string {
			original, err := OriginalDestination(conn)
			if err != nil {
				return err.Error()
			}
			return original.String()
		})
	}
	ask := func(address string) string {
		conn, err := net.DialTimeout("tcp", address, time.Minute)
		require.NoError(t, err)
		defer conn.Close()
		answer, err := io.ReadAll(conn)
		require.NoError(t, err)
		return string(answer)
	}

	const install = "install --agent-user 7480 "
	all := []string{"192.0.2.1:443", "[2001:db8::1]:443", "192.0.2.1:5432", "[2001:db8::1]:5432", "192.0.2.200:443", "[2001:db8:1::1]:443"}
	for _, step := range []struct {
		args               string
		redirected, direct []string
	}{
		{"remove", nil, all},
		{install, all, []string{"127.0.0.1:443", "[::1]:443", "169.254.7.7:443"}},
		{install + "--exempt-ranges 192.0.2.130/25,2001:db8:1::/48", all[:4], all[4:]},
		{install + "--exempt-ports 5432", all[:2], all[2:4]},
		{install + "--ports 80,443", all[:2], all[2:4]},
		{"install --agent-user " + strconv.Itoa(os.Getuid()), nil, all},
		{install, all, nil},
		{"remove", nil, all},
	} {
		require.NoError(t, run(step.args))
		for _, address := range step.redirected {
			require.Equal(t, address, ask(address), step.args)
		}
		for _, address := range step.direct {
			require.Equal(t, "direct", ask(address), "%s after %s", address, step.args)
		}
		require.Equal(t, ErrNotRedirected.Error(), ask("127.0.0.1:7481"))
		require.Equal(t, ErrNotRedirected.Error(), ask("[::1]:7481"))
	}

	require.NoError(t, run(install))
	for args, want := range map[string]string{
		"install":                          "--agent-user",
		"install --agent-user nobody-here": "unknown user",
		install + "--to-port 0":            "--to-port",
		install + "--exempt-ports 70000":   "--exempt-ports",
		install + "--exempt-ranges a.test": "--exempt-ranges",
	} {
		require.ErrorContains(t, run(args), want)
	}
	require.Equal(t, all[0], ask(all[0]), "a refused command leaves the rules as they were")
}

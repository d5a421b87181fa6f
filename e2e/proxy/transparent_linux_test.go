package proxy_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/appenv"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

const (
	insideVariable = "OUTRIGGER_TEST_NAMESPACE" // holds the network namespace that the test came from
	agentUser      = "65534"
	// These addresses exist only on the namespace's own loopback device.
	vendorName, vendorIP   = "api.test", "192.0.2.1"
	vendorName6, vendorIP6 = "api6.test", "2001:db8::1"
)

// TestTransparently covers applications that know nothing of the agent. It runs
// itself again in a network namespace that has no way out.
func TestTransparently(t *testing.T) {
	t.Parallel()
	namespace, err := os.Readlink("/proc/self/ns/net")
	require.NoError(t, err)
	if outer := os.Getenv(insideVariable); outer != "" {
		require.NotEqual(t, outer, namespace, "refusing to change the host's network")
		insideNamespace(t)
		return
	}
	testenv.Tool(t, "ip", "iproute2")
	testenv.Tool(t, "setpriv", "util-linux")
	unshare := testenv.Tool(t, "unshare", "util-linux")
	if os.Geteuid() != 0 || exec.Command(unshare, "--net", "--mount", "true").Run() != nil {
		testenv.Skip(t, "transparent mode needs root, for a network namespace and a second user")
	}
	harness.StartClickHouse(t).Kill() // fetches the engine while there is a network
	harness.Bin(t, "outrigger-collector")
	inner := exec.CommandContext(t.Context(), unshare, "--net", "--mount", os.Args[0], "-test.run=^TestTransparently$", "-test.v", "-test.timeout=8m")
	inner.Env = append(os.Environ(), insideVariable+"="+namespace, "OUTRIGGER_BIN="+filepath.Dir(harness.Bin(t, "outrigger-agent")))
	inner.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := inner.CombinedOutput()
	t.Logf("%s", output)
	require.NoError(t, err)
}

func mustRun(t *testing.T, command ...string) {
	t.Helper()
	result := harness.Run(t, nil, command...)
	require.Zero(t, result.Code, result.Stderr)
}

func insideNamespace(t *testing.T) {
	dir, err := os.MkdirTemp("/tmp", "outrigger-transparent") // where the agent's user can reach it
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	mustRun(t, "chown", agentUser, dir)
	mustRun(t, "ip", "link", "set", "lo", "up")
	mustRun(t, "ip", "address", "add", vendorIP+"/32", "dev", "lo")
	hasIPv6 := harness.Run(t, nil, "ip", "address", "add", vendorIP6+"/128", "dev", "lo", "nodad").Code == 0
	listeners := transparentListener
	if hasIPv6 {
		listeners += ",[::1]:7481"
	}
	hosts := filepath.Join(dir, "hosts")
	require.NoError(t, os.WriteFile(hosts, []byte("127.0.0.1 localhost\n"+vendorIP+" "+vendorName+"\n"+vendorIP6+" "+vendorName6+"\n"), 0o644))
	require.NoError(t, syscall.Mount(hosts, "/etc/hosts", "", syscall.MS_BIND, ""))

	s := newSite(t, dir, vendorName, vendorIP)
	clickhouse := harness.StartClickHouse(t)
	collector := harness.StartCollector(t, harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(t, s.policy()), Redis: harness.StartRedis(t).URL, ClickHouse: clickhouse.DSN,
	})
	program, proxy, admin := filepath.Join(dir, "outrigger-agent"), harness.Addr(t), harness.Addr(t)
	mustRun(t, "install", "-m", "755", harness.Bin(t, "outrigger-agent"), program)
	agent := harness.StartProcess(t, []string{
		"setpriv", "--reuid", agentUser, "--regid", agentUser, "--clear-groups", "--pdeathsig", "keep",
		program, "--collector", collector.GRPC, "--dir", dir, "--proxy", proxy, "--admin", admin, "--transparent", listeners,
	}, []string{"OUTRIGGER_TOKEN=" + harness.AgentToken("local")}, func() bool {
		response, err := harness.TrySend(nil, "GET", "http://"+admin+"/readyz", "")
		return err == nil && response.Status == http.StatusOK
	})
	s.agent = harness.AgentInfo{Proxy: "http://" + proxy, CABundle: filepath.Join(dir, appenv.BundleFile)}
	s.agentPid, s.db, s.transparent = agent.Pid(), clickhouse.Database, true

	withEnvironment := func(settings appenv.Settings) []string {
		command := []string{"env", "-u", "HTTPS_PROXY", "-u", "https_proxy"}
		for _, variable := range appenv.Variables(settings, func(string) string { return "" }) {
			command = append(command, variable.Name+"="+variable.Value)
		}
		return command
	}
	t.Run("before the rules", func(t *testing.T) {
		s.runClients(t, append(withEnvironment(appenv.Settings{TrustDir: dir}), "HTTPS_PROXY="+s.agent.Proxy), "go")
	})
	mustRun(t, program, "redirect", "install", "--agent-user", agentUser)

	s.runCases(t)
	s.runClients(t, withEnvironment(appenv.Settings{TrustDir: dir}), "curl", "python", "java", "go", "node", "php")
	t.Run("the server speaks first", s.serverSpeaksFirst)
	t.Run("unlisted TLS", s.unlistedTLS)
	if hasIPv6 {
		t.Run("IPv6", func(t *testing.T) {
			origin := (&vendors{name: vendorName6, ip: vendorIP6}).start(t, nil)
			s.expectAttempts(t, harness.Send(t, nil, "GET", origin+"/x", "").Header, "api, status", vendorName6+"\t404")
		})
	}
	s.checkRecords(t)
}

func (s *site) serverSpeaksFirst(t *testing.T) {
	listener, address := s.listen(t)
	go func() {
		if server, err := listener.Accept(); err == nil {
			_, _ = io.WriteString(server, "220 ready\r\n")
			_, _ = io.Copy(server, server)
			server.Close()
		}
	}()
	client, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.SetDeadline(time.Now().Add(harness.Patience)))
	lines := bufio.NewScanner(client)
	for _, want := range []string{"220 ready", "HELO"} {
		require.True(t, lines.Scan(), lines.Err())
		require.Equal(t, want, lines.Text())
		_, _ = io.WriteString(client, "HELO\r\n")
	}
	s.expect(t, "SELECT api FROM calls WHERE url = 'tcp://"+strings.Replace(address, vendorName, vendorIP, 1)+"'", vendorIP)
}

func (s *site) unlistedTLS(t *testing.T) {
	address := hostOf(s.start(t, serving(s.ca.issue(t, s.name, time.Hour))))
	conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: s.ca.pool})
	require.NoError(t, err, "the vendor's own certificate must be shown")
	conn.Close()
	s.expect(t, "SELECT api FROM calls WHERE url = 'tcp://"+address+"'", vendorName)
}

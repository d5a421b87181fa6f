package proxy_test

import (
	"testing"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// TestThroughTheProxy covers applications that are told of the agent.
func TestThroughTheProxy(t *testing.T) {
	t.Parallel()
	s := newSite(t, t.TempDir(), "localhost", "127.0.0.1")
	settings := newSettings(t, s)
	stack := harness.Up(t, s.policy()+settings.policy)
	s.agent, s.agentPid, s.db = stack.Agents[0].AgentInfo, stack.Agents[0].Pid, stack.ClickHouse.Database

	s.runCases(t)
	t.Run("hello with the CONNECT", s.eagerHello)
	// Go proxies no loopback address, so its turn as a program comes in the network namespace.
	s.runClients(t, []string{harness.Bin(t, "outrigger"), "exec", "--dir", stack.Dir, "--"}, "curl", "python", "java", "node", "php")
	settings.run(t, stack)
	s.checkRecords(t)
}

package harness

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// UpFile is up.json.
type UpFile struct {
	REST
	Pid       int
	Collector struct {
		GRPC string
		Pid  int
	}
	Redis struct {
		URL string
		Pid int
	}
	ClickHouse struct {
		Database
		Pid int
	}
	Agents []struct {
		AgentInfo
		Pid int
	}
}

// Stack is a running `outrigger up`. It has the REST methods as the local admin.
type Stack struct {
	UpFile
	Dir        string
	PolicyFile string
	// Process is `up` itself. Its Restart uses the same directory and new ports, and refreshes UpFile.
	Process *Process
}

// An Option changes how Up runs.
type Option func(*upOptions)

type upOptions struct{ args, env []string }

// Agents runs n agents instead of one.
func Agents(n int) Option { return Args("--agents", strconv.Itoa(n)) }

// Args adds flags to `outrigger up`.
func Args(args ...string) Option { return func(o *upOptions) { o.args = append(o.args, args...) } }

// Env adds NAME=VALUE pairs, which the collector and the agents inherit. It is
// the way to set their own flags.
func Env(pairs ...string) Option { return func(o *upOptions) { o.env = append(o.env, pairs...) } }

var pluginUse = regexp.MustCompile(`plugin: *"?([a-z0-9-]+)`)

// Up runs the whole system on free ports, and returns once it is ready. Bundled
// plugins that the policy names are built too.
func Up(t testing.TB, policyYAML string, options ...Option) *Stack {
	t.Helper()
	var o upOptions
	for _, option := range options {
		option(&o)
	}
	Bin(t, "outrigger-agent")
	Bin(t, "outrigger-collector")
	for _, use := range pluginUse.FindAllStringSubmatch(policyYAML, -1) {
		if _, err := os.Stat(filepath.Join(Root(t), "plugins", "cmd", pluginPrefix+use[1])); err == nil {
			Bin(t, pluginPrefix+use[1])
		}
	}
	s := &Stack{Dir: t.TempDir(), PolicyFile: PolicyFile(t, policyYAML)}
	t.Cleanup(func() {
		s.awaitChildren(t)
		if t.Failed() {
			for _, name := range s.logNames() {
				t.Logf("log of %s:\n%s", name, tail(s.Log(name)))
			}
		}
	})
	command := []string{Bin(t, "outrigger"), "up", "--dir", s.Dir, "--policy", s.PolicyFile, "--proxy", "127.0.0.1:0", "--http", "127.0.0.1:0"}
	s.Process = StartProcess(t, append(command, o.args...), o.env, func() bool {
		fresh, err := readUpFile(s.Dir)
		if err != nil || fresh.Pid == s.Pid { // a killed run leaves its file behind
			return false
		}
		s.UpFile = fresh
		return true
	})
	return s
}

// awaitChildren lets the servers of a killed `up` die before their directory is removed.
func (s *Stack) awaitChildren(t testing.TB) {
	addresses := []string{s.API, s.ClickHouse.HTTP}
	for _, agent := range s.Agents {
		addresses = append(addresses, agent.Admin)
	}
	for _, address := range addresses {
		Eventually(t, address+" to close", func() bool {
			_, err := TrySend(nil, http.MethodGet, address+"/healthz", "")
			return err != nil
		})
	}
}

func readUpFile(dir string) (file UpFile, err error) {
	text, err := os.ReadFile(filepath.Join(dir, "up.json"))
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	return file, err
}

// Refresh reads up.json again, for the pids of restarted processes.
func (s *Stack) Refresh(t testing.TB) {
	t.Helper()
	file, err := readUpFile(s.Dir)
	require.NoError(t, err)
	s.UpFile = file
}

// Client goes through agent n.
func (s *Stack) Client(t testing.TB, n int) *http.Client { return s.Agents[n].Client(t) }

// SQL is Database.SQL.
func (s *Stack) SQL(t testing.TB, query string) string {
	t.Helper()
	return s.ClickHouse.SQL(t, query)
}

// WaitSQL is Database.WaitSQL.
func (s *Stack) WaitSQL(t testing.TB, query, want string) {
	t.Helper()
	s.ClickHouse.WaitSQL(t, query, want)
}

// CLI runs an outrigger command against this stack.
func (s *Stack) CLI(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, []string{"OUTRIGGER_DIR=" + s.Dir}, append([]string{Bin(t, "outrigger")}, args...)...)
}

// Log returns the log of "collector", "agent-N", "redis" or "clickhouse".
func (s *Stack) Log(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.Dir, "logs", name+".log"))
	return string(text)
}

func (s *Stack) logNames() (names []string) {
	entries, _ := os.ReadDir(filepath.Join(s.Dir, "logs"))
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".log"))
	}
	return names
}

// PolicyFile writes a policy to a new file.
func PolicyFile(t testing.TB, policyYAML string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	WriteFile(t, path, policyYAML)
	return path
}

// WriteFile replaces a file in one step, so that a watcher never sees half of it.
func WriteFile(t testing.TB, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path+".new", []byte(text), 0o600))
	require.NoError(t, os.Rename(path+".new", path))
}

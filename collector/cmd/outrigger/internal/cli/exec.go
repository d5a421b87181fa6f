package cli

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/devstack"
	"github.com/outrigger-io/outrigger/shared/appenv"
)

type execCommand struct {
	Dir      string   `default:".outrigger" env:"OUTRIGGER_DIR" help:"Directory of a running 'outrigger up'."`
	Agent    string   `env:"OUTRIGGER_EXEC_AGENT" placeholder:"URL" help:"Use this agent instead, such as http://127.0.0.1:7480. Needs --trust-dir."`
	TrustDir string   `env:"OUTRIGGER_TRUST_DIR" placeholder:"DIR" help:"Where that agent publishes its trust files."`
	NoProxy  []string `env:"OUTRIGGER_EXEC_NO_PROXY" placeholder:"HOST" help:"Hosts to reach directly, besides those in NO_PROXY and the clouds' credential addresses."`
	Command  []string `arg:"" passthrough:"partial" help:"The command and its arguments."`
}

// Run replaces this process, so the command has its signals, terminal and exit code to itself.
func (c *execCommand) Run() error {
	if len(c.Command) > 0 && c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	if len(c.Command) == 0 {
		return execError{errors.New("name a command: outrigger exec -- COMMAND"), exitUsage}
	}
	settings, err := c.settings()
	if err != nil {
		return err
	}
	program, err := exec.LookPath(c.Command[0])
	if errors.Is(err, os.ErrPermission) {
		return execError{err, exitCannotRun}
	} else if err != nil {
		return execError{err, exitNoCommand}
	}
	if settings.JavaStore, err = joinJavaStore(program, c.Command, settings.TrustDir); err != nil {
		fmt.Fprintf(os.Stderr, "outrigger: Java will trust either the agent or its own roots, not both: %v\n", err)
	}
	if settings.PHPRoots, err = joinPHPRoots(settings.TrustDir); err != nil {
		fmt.Fprintf(os.Stderr, "outrigger: PHP will not trust all the roots that its ini files name: %v\n", err)
	}
	for _, v := range appenv.Variables(settings, os.Getenv) {
		value, err := combine(v)
		if err != nil {
			return fmt.Errorf("add to %s: %w", v.Name, err)
		}
		if err := os.Setenv(v.Name, value); err != nil {
			return err
		}
	}
	return execError{fmt.Errorf("run %s: %w", program, syscall.Exec(program, c.Command, os.Environ())), exitCannotRun}
}

func (c *execCommand) settings() (appenv.Settings, error) {
	agent, trustDir := c.Agent, c.TrustDir
	if agent == "" {
		state, err := devstack.ReadState(c.Dir)
		if err != nil {
			return appenv.Settings{}, fmt.Errorf("%w: start it, or give --dir, or --agent and --trust-dir", err)
		}
		if len(state.Agents) == 0 {
			return appenv.Settings{}, fmt.Errorf("the stack in %s has no agent", c.Dir)
		}
		agent, trustDir = state.Agents[0].Proxy, filepath.Dir(state.Agents[0].CABundle)
	}
	proxy, err := url.Parse(agent)
	if err != nil || proxy.Scheme != "http" || proxy.Port() == "" || trustDir == "" {
		return appenv.Settings{}, execError{errors.New("--agent takes http://HOST:PORT, and needs --trust-dir"), exitUsage}
	}
	if trustDir, err = filepath.Abs(trustDir); err != nil {
		return appenv.Settings{}, err
	}
	if _, err := os.Stat(filepath.Join(trustDir, appenv.BundleFile)); err != nil {
		return appenv.Settings{}, fmt.Errorf("the agent has published no trust bundle: %w", err)
	}
	loader, err := nodeLoader(trustDir)
	if err != nil {
		fmt.Fprintf(os.Stderr, "outrigger: calls from Node may miss the agent: %v\n", err)
	}
	return appenv.Settings{Proxy: proxy, TrustDir: trustDir, NoProxy: slices.Concat(c.NoProxy, appenv.CredentialHosts), NodeLoader: loader}, nil
}

// combine adds to the value that the command would have had. Only one proxy can
// be named, and that is the agent.
func combine(v appenv.Variable) (string, error) {
	own, set := os.LookupEnv(v.Name)
	if set && own == "" {
		return v.WhenEmpty(), nil
	}
	if value, ok := v.AddTo(own); ok {
		return value, nil
	}
	switch {
	case v.Kind == appenv.Trust:
		return joinBundles(own, v.Value)
	case v.Name == "HTTPS_PROXY" || v.Name == "https_proxy":
		fmt.Fprintf(os.Stderr, "outrigger: %s now names the agent; to go on through your proxy, set `proxy` in the policy\n", v.Name)
	}
	return v.Value, nil
}

// The exit codes that shells and env(1) use.
const (
	exitCannotRun = 126
	exitNoCommand = 127
)

type execError struct {
	error
	code int
}

func (e execError) ExitCode() int { return e.code }

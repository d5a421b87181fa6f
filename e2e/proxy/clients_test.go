package proxy_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

const goClientArgument = "go-client"

// TestMain lets the test program double as an ordinary Go application.
func TestMain(m *testing.M) {
	if len(os.Args) != 5 || os.Args[1] != goClientArgument {
		os.Exit(m.Run())
	}
	reply, err := harness.TrySend(http.DefaultClient, "POST", os.Args[2], os.Args[4], caseHeader, os.Args[3], "Content-Type", "text/plain")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Print(reply.Body)
}

// clients give the start of a command that takes a URL, a case and a body, and prints the reply.
var clients = map[string]func(*testing.T) []string{
	"curl": func(t *testing.T) []string {
		return []string{"sh", "-c", `"$0" -sS "$1" -H "Case: $2" -H "Content-Type: text/plain" -d "$3"`, testenv.Tool(t, "curl", "curl")}
	},
	"python": func(t *testing.T) []string {
		for _, python := range []string{"python3", "/usr/bin/python3"} {
			if exec.Command(python, "-c", "import requests").Run() == nil {
				return []string{python, "testdata/client.py"}
			}
		}
		testenv.Skip(t, "no Python with requests; install python3-requests")
		return nil
	},
	"java": func(t *testing.T) []string {
		return []string{testenv.Tool(t, "java", "default-jdk-headless"), "-XX:TieredStopAtLevel=1", "testdata/Client.java"}
	},
	"node": func(t *testing.T) []string { return []string{testenv.Tool(t, "node", "nodejs"), "testdata/client.mjs"} },
	"php": func(t *testing.T) []string {
		return []string{testenv.Tool(t, "php", "php-cli php-curl"), "testdata/client.php"}
	},
	"go": func(*testing.T) []string { return []string{os.Args[0], goClientArgument} },
}

// runClients has real programs call over HTTPS, knowing nothing but their environment.
func (s *site) runClients(t *testing.T, launcher []string, names ...string) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			url := s.secure + "/" + rand.Text()
			command := append(append(launcher[:len(launcher):len(launcher)], clients[name](t)...), url, s.handle(say("pong")), name)
			result := harness.Run(t, []string{"NO_PROXY=", "no_proxy=", "JAVA_TOOL_OPTIONS="}, command...)
			require.Equal(t, "pong", result.Stdout, result.Stderr)
			s.expect(t, "SELECT api, state, request_body, response_body FROM calls WHERE url = '"+url+"'", "vendor\tsuccess\t"+name+"\tpong")
		})
	}
}

package proxy_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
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
	"go":   func(*testing.T) []string { return []string{os.Args[0], goClientArgument} },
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

// signedRequest has the vendor sign again what reached it, as AWS does.
func signedRequest(t *testing.T, w *way) {
	const body = `{"TableName": "orders"}`
	now := time.Now()
	signAs := func(request *http.Request, body string) string {
		login := aws.Credentials{AccessKeyID: "AKIDEXAMPLE", SecretAccessKey: "example", SessionToken: "session"}
		require.NoError(t, sigv4.NewSigner().SignHTTP(t.Context(), login, request, fmt.Sprintf("%x", sha256.Sum256([]byte(body))), "dynamodb", "eu-west-1", now))
		return request.Header.Get("Authorization")
	}
	handler, requests := watch(say(""))
	request := w.request(t, "POST", strings.NewReader(body), handler, "Content-Type", "application/x-amz-json-1.0", "X-Amz-Meta-Note", "two  spaces")
	request.URL.Path, request.URL.RawPath, request.URL.RawQuery = "/a b/c/d=", "/a%20b/c%2Fd%3D", "z=1&a=%2F+x&empty="
	signAs(request, body)
	response, _ := w.do(t, request)

	got := receive(t, requests)
	arrived, err := http.NewRequest(got.Method, "https://"+got.Host+got.RequestURI, io.NopCloser(strings.NewReader(got.body)))
	require.NoError(t, err)
	arrived.ContentLength = got.ContentLength
	claimed := got.Header.Get("Authorization")
	for name := range strings.SplitSeq(regexp.MustCompile(`SignedHeaders=([^,]+)`).FindStringSubmatch(claimed)[1], ";") {
		if name != "host" && name != "content-length" {
			arrived.Header[http.CanonicalHeaderKey(name)] = got.Header.Values(name)
		}
	}
	require.Equal(t, claimed, signAs(arrived, got.body))
	require.NotEqual(t, claimed, signAs(arrived, got.body+" "))
	w.expectAttempts(t, response.Header, "outcome, position(request_headers, 'Signature=')", "delivered\t0")
}

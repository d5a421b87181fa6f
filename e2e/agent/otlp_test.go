package agent_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestTheStockReceiverAcceptsTheCopy(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "otlpreceiver")
	buildReceiver(t, program)
	grpcAddress, httpAddress := harness.Addr(t), harness.Addr(t)
	receiver := harness.StartProcess(t, []string{program, grpcAddress, httpAddress}, nil, nil)
	harness.Eventually(t, "the receiver", func() bool { return strings.Contains(receiver.Log(), "listening") })

	vendor := harness.NewVendor(t)
	for i, endpoint := range []string{"grpc://" + grpcAddress, "http://" + httpAddress} {
		agent := harness.StartAgent(t, harness.AgentOptions{Collector: harness.Addr(t), NoPolicy: true, Args: []string{"--copy-records", endpoint}})
		traceID := fmt.Sprintf("%032x", 0xabc+i)
		reply := harness.Send(t, agent.Client(t), http.MethodPost, vendor.URL+"/a?token=s3cret", "",
			"Traceparent", "00-"+traceID+"-b7ad6b7169203331-01")
		require.Equal(t, http.StatusOK, reply.Status)
		harness.Eventually(t, "the copy at "+endpoint, func() bool { return strings.Contains(receiver.Log(), `"traceId":"`+traceID+`"`) })
	}
	require.Contains(t, receiver.Log(), `{"key":"http.request.method","value":{"stringValue":"POST"}}`)
	require.Contains(t, receiver.Log(), vendor.URL+"/a?token=[REDACTED]")
	require.NotContains(t, receiver.Log(), "s3cret")
}

func buildReceiver(t *testing.T, program string) {
	build := exec.Command("go", "build", "-C", "testdata/otlpreceiver", "-o", program, ".")
	build.Env = append(os.Environ(), "GOWORK=off")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

package plugins

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/plugins/protocol"
)

// BenchmarkTransform reports what a step adds to the median call with a 1 KB body.
// The APIs take turns within one run, so that they meet the same machine. The
// floor is a gRPC health check of a plugin: the round trip with nothing in it.
func BenchmarkTransform(b *testing.B) {
	vendor := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer vendor.Close()
	s := harness.Up(b, `
defaults: {health: {interval: 0}}
apis:
  - {name: plain, match: "${VENDOR}/plain"}
  - {name: jq, match: "${VENDOR}/jq", transforms: [{plugin: jq, config: {program: del(.internal)}}]}
  - {name: sign, match: "${VENDOR}/sign", transforms: [{plugin: sign, env: [KEY], config: {secret: {env: KEY}}}]}
`, harness.Env("VENDOR="+vendor.URL, "KEY="+signingSecret))
	client := s.Client(b, 0)
	body := `{"internal": true`
	for i := 0; len(body) < 1000; i++ {
		body += fmt.Sprintf(`, "field_%02d": %q`, i, strings.Repeat("x", 32))
	}
	body += "}"

	idle := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: protocol.Handshake, Plugins: plugin.PluginSet{protocol.Name: &protocol.Plugin{}}, Logger: hclog.NewNullLogger(),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC}, Cmd: exec.Command(harness.Bin(b, "outrigger-plugin-sign")),
		GRPCDialOptions: []grpc.DialOption{grpc.WithStaticStreamWindowSize(protocol.Window), grpc.WithStaticConnWindowSize(protocol.Window)},
	})
	defer idle.Kill()
	floor, err := idle.Client()
	require.NoError(b, err)

	apis := []string{"plain", "jq", "sign"}
	times := map[string][]time.Duration{}
	for b.Loop() {
		for _, api := range apis {
			start := time.Now()
			reply := harness.Send(b, client, http.MethodPost, vendor.URL+"/"+api, body, "Content-Type", "application/json")
			times[api] = append(times[api], time.Since(start))
			require.Equal(b, http.StatusOK, reply.Status)
		}
		start := time.Now()
		require.NoError(b, floor.Ping())
		times["floor"] = append(times["floor"], time.Since(start))
	}
	median := func(api string) float64 {
		slices.Sort(times[api])
		return float64(times[api][len(times[api])/2].Microseconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median("plain"), "plain-µs")
	b.ReportMetric(median("floor"), "empty-round-trip-µs")
	for _, api := range apis[1:] {
		b.ReportMetric(median(api)-median("plain"), api+"-adds-µs")
	}
}

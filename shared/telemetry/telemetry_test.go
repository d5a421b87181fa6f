package telemetry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestExportOnlyWhenAsked(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT"
	for name, c := range map[string]struct {
		env  map[string]string
		want protocol
	}{
		"nothing set":      {nil, noExport},
		"endpoint":         {map[string]string{endpoint: "http://127.0.0.1:1"}, overHTTP},
		"another signal's": {map[string]string{"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": "http://127.0.0.1:1"}, noExport},
		"exporter":         {map[string]string{"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"}, overGRPC},
		"none":             {map[string]string{endpoint: "http://127.0.0.1:1", "OTEL_TRACES_EXPORTER": "none"}, noExport},
		"disabled":         {map[string]string{endpoint: "http://127.0.0.1:1", "OTEL_SDK_DISABLED": "true"}, noExport},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(endpoint, "")
			for name, value := range c.env {
				t.Setenv(name, value)
			}
			got, err := protocolFor("TRACES")
			require.NoError(t, err)
			require.Equal(t, c.want, got)
		})
	}
	t.Setenv(endpoint, "http://127.0.0.1:1")
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
	_, err := Start(t.Context(), "test")
	require.ErrorContains(t, err, "http/protobuf")
}

func TestMetricsAndSpansAreServedAndExported(t *testing.T) {
	var received sync.Map
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received.Store(r.URL.Path, string(body))
	}))
	defer endpoint.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.URL)

	telemetry, err := Start(t.Context(), "test-service")
	require.NoError(t, err)
	require.True(t, telemetry.Tracing)
	counter, err := telemetry.Meter.Int64Counter("outrigger_things")
	require.NoError(t, err)
	counter.Add(t.Context(), 2)
	_, span := telemetry.Tracer.Start(t.Context(), "a span")
	span.End()

	page := httptest.NewRecorder()
	telemetry.Handler.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Contains(t, page.Body.String(), "\noutrigger_things_total 2\n")

	require.NoError(t, telemetry.Shutdown(t.Context()))
	for path, want := range map[string]string{"/v1/metrics": "outrigger_things", "/v1/traces": "a span"} {
		body, _ := received.Load(path)
		require.Contains(t, body, want)
		require.Contains(t, body, "test-service")
	}
}

package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc"
)

// protocol is a value of OTEL_EXPORTER_OTLP_PROTOCOL.
type protocol string

const (
	noExport protocol = ""
	overGRPC protocol = "grpc"
	overHTTP protocol = "http/protobuf"
)

// protocolFor says how the environment wants a signal, METRICS or TRACES, exported.
func protocolFor(signal string) (protocol, error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	exporters := strings.ToLower(os.Getenv("OTEL_" + signal + "_EXPORTER"))
	asked := strings.Contains(exporters, "otlp") || exporters == "" && setting("ENDPOINT") != ""
	if !asked || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return noExport, nil
	}
	chosen := cmp.Or(protocol(setting("PROTOCOL")), overHTTP)
	if chosen != overGRPC && chosen != overHTTP {
		return noExport, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; use %q or %q", chosen, overGRPC, overHTTP)
	}
	return chosen, nil
}

// direct ignores the proxy variables, which may well name the agent itself.
func direct(*http.Request) (*url.URL, error) { return nil, nil }

// metricExporter returns nil when none is asked for.
func metricExporter(ctx context.Context) (sdkmetric.Exporter, error) {
	switch chosen, err := protocolFor("METRICS"); chosen {
	case overGRPC:
		return otlpmetricgrpc.New(ctx, otlpmetricgrpc.WithDialOption(grpc.WithNoProxy()))
	case overHTTP:
		return otlpmetrichttp.New(ctx, otlpmetrichttp.WithProxy(direct))
	default:
		return nil, err
	}
}

// spanExporter returns nil when none is asked for.
func spanExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch chosen, err := protocolFor("TRACES"); chosen {
	case overGRPC:
		return otlptracegrpc.New(ctx, otlptracegrpc.WithDialOption(grpc.WithNoProxy()))
	case overHTTP:
		return otlptracehttp.New(ctx, otlptracehttp.WithProxy(direct))
	default:
		return nil, err
	}
}

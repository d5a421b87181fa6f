// Package telemetry sets up the OpenTelemetry SDK for a program.
//
// Metrics are always served in the Prometheus format. Nothing is sent anywhere
// unless the standard OTEL_* variables ask for it.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/outrigger-io/outrigger/shared/version"
)

const (
	scope = "github.com/outrigger-io/outrigger"

	// maxSeries bounds each instrument; the SDK folds the rest into one overflow series.
	maxSeries = 10_000
)

// Telemetry is a program's metrics and spans.
type Telemetry struct {
	Meter   metric.Meter // name instruments in full: outrigger_...
	Tracer  trace.Tracer
	Tracing bool         // spans are exported; otherwise Tracer does nothing
	Handler http.Handler // serves /metrics

	shutdowns []func(context.Context) error
}

// Start reads the OTEL_* variables. It connects to nothing, so an absent endpoint does not fail it.
func Start(ctx context.Context, service string) (*Telemetry, error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("telemetry was not exported", "error", err) }))
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version.Version)),
		resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	metrics, err := metricExporter(ctx)
	if err != nil {
		return nil, err
	}
	spans, err := spanExporter(ctx)
	if err != nil {
		return nil, err
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, fmt.Errorf("start the Prometheus exporter: %w", err)
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(identity), sdkmetric.WithReader(scraped), sdkmetric.WithCardinalityLimit(maxSeries)}
	if metrics != nil {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metrics)))
	}
	meters := sdkmetric.NewMeterProvider(options...)

	t := &Telemetry{
		Meter:     meters.Meter(scope),
		Tracer:    noop.NewTracerProvider().Tracer(scope),
		Handler:   promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}),
		shutdowns: []func(context.Context) error{meters.Shutdown},
	}
	if spans != nil {
		tracers := sdktrace.NewTracerProvider(sdktrace.WithResource(identity), sdktrace.WithBatcher(spans))
		t.Tracer, t.Tracing = tracers.Tracer(scope), true
		t.shutdowns = append(t.shutdowns, tracers.Shutdown)
	}
	return t, nil
}

// Shutdown exports what is still held, until ctx ends.
func (t *Telemetry) Shutdown(ctx context.Context) error {
	var errs []error
	for _, shutdown := range t.shutdowns {
		errs = append(errs, shutdown(ctx))
	}
	return errors.Join(errs...)
}

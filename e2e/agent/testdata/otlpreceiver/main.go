// Command otlpreceiver runs the stock OpenTelemetry Collector's OTLP receiver on
// a gRPC and an HTTP address, and prints each batch of logs as a line of JSON.
// It is a module of its own to keep its dependencies out of the workspace.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
)

func main() {
	ctx, factory := context.Background(), otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{
		"protocols::grpc::endpoint": os.Args[1],
		"protocols::http::endpoint": os.Args[2],
	}).Unmarshal(config))

	printer, err := consumer.NewLogs(func(_ context.Context, logs plog.Logs) error {
		text, err := new(plog.JSONMarshaler).MarshalLogs(logs)
		fmt.Println(string(text))
		return err
	})
	check(err)
	settings := receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	server, err := factory.CreateLogs(ctx, settings, config, printer)
	check(err)
	check(server.Start(ctx, componenttest.NewNopHost()))
	fmt.Println("listening")
	select {}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

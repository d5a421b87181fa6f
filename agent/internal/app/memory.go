package app

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
)

// divideMemory sets the budget. The runtime is held only to a limit that is real: under a
// guessed one, an agent with very many calls would spend its CPU on collecting garbage.
func (a *app) divideMemory(ctx context.Context) {
	limit := cmp.Or(int64(a.options.Memory), budget.ContainerLimit())
	a.budget = budget.New(cmp.Or(limit, budget.Default), a.options.Dir, int64(a.options.SpoolSize))
	a.spool.LimitMemory(a.budget.SpoolBytes)
	if limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(a.budget.RuntimeLimit())
	}
	if os.Getenv("GOGC") == "" {
		a.budget.CurbGarbage(ctx)
	}
}

func (a *app) observeMemory() error {
	b := a.budget
	_, err := a.telemetry.Meter.Int64ObservableGauge("outrigger_memory_bytes",
		metric.WithDescription("By part: the budget (limit), what is taken for bodies, retries and idle connections, and what is spilled to disk."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			for part, bytes := range map[string]int64{
				"limit": b.Limit, "bodies": b.Bodies.Used(), "retries": b.Retries.Used(), "idle": b.Idle.Used(), "spilled": b.Disk.Used(),
			} {
				o.Observe(bytes, metric.WithAttributes(attribute.String("part", part)))
			}
			return nil
		}))
	return err
}

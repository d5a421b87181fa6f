// Package loop runs a background duty as a ticker round one pass.
package loop

import (
	"context"
	"log/slog"
	"time"
)

// passLimit ends a pass that a frozen server would otherwise hold for ever.
const passLimit = 5 * time.Minute

// Every runs pass now and then at each interval, until the context ends. An
// outage is logged when it begins and when it ends, not on every pass.
func Every(ctx context.Context, log *slog.Logger, duty string, interval time.Duration, pass func(context.Context) error) error {
	return EveryOrWoken(ctx, log, duty, interval, nil, pass)
}

// EveryOrWoken is Every, with a further pass for each signal on wake.
func EveryOrWoken(ctx context.Context, log *slog.Logger, duty string, interval time.Duration, wake <-chan struct{}, pass func(context.Context) error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for failing := false; ; {
		passCtx, cancel := context.WithTimeout(ctx, passLimit)
		err := pass(passCtx)
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && !failing:
			log.Warn("cannot "+duty+"; will keep trying", "error", err)
		case err == nil && failing:
			log.Info("can " + duty + " again")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		case <-wake:
		}
	}
}

// Sleep reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

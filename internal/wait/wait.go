// Package wait has the daemon's ways of waiting, each of which ends with its context.
package wait

import (
	"context"
	"time"

	"go.uber.org/zap"

	"invalidator/internal/refusal"
)

// Recheck is how often Until looks at its condition.
const Recheck = 20 * time.Millisecond

// Pauses between tries at a server, and between log lines about it.
const (
	retryPause  = 250 * time.Millisecond
	repeatAfter = 30 * time.Second
)

// For waits that long, and reports whether ctx has lasted.
func For(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return ctx.Err() == nil
}

// Until returns nil once the condition holds.
func Until(ctx context.Context, condition func() bool) error {
	for !condition() {
		if !For(ctx, Recheck) {
			return ctx.Err()
		}
	}
	return nil
}

// Persist calls try until it succeeds or is refused.
func Persist(ctx context.Context, log *zap.Logger, what string, try func() error) error {
	var logged time.Time
	for {
		err := try()
		if err == nil || refusal.Is(err) {
			return err
		}
		if ctx.Err() == nil && time.Since(logged) > repeatAfter {
			log.Warn("cannot "+what+" yet; trying again", zap.Error(err))
			logged = time.Now()
		}
		if !For(ctx, retryPause) {
			return ctx.Err()
		}
	}
}

// Wake tells the reader of a channel with room for one that there is news. It never blocks.
func Wake(reader chan<- struct{}) {
	select {
	case reader <- struct{}{}:
	default:
	}
}

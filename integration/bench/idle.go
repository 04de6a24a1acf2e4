package main

import (
	"context"
	"errors"
	"time"
)

// idleCPU measures a consumer that has nothing to do.
func idleCPU(ctx context.Context, b *bench) ([]line, error) {
	share, seconds := newLine("idle", "% of a core"), b.scaled(20, 1)
	return []line{share}, b.live(ctx, 1, 1, func(_ *lab, p process) error {
		before, errBefore := p.cpuSeconds()
		select {
		case <-time.After(time.Duration(seconds) * time.Second):
		case <-ctx.Done():
		}
		after, errAfter := p.cpuSeconds()
		share.add(p.consumer, 100*(after-before)/float64(seconds))
		return errors.Join(ctx.Err(), errBefore, errAfter)
	})
}

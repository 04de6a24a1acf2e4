package main

import (
	"context"
	"slices"
	"time"
)

// catchUp measures how many watched rows a second each consumer gets through.
func catchUp(title string, write backlog, rows int, mysqlArgs ...string) func(context.Context, *bench) ([]line, error) {
	return func(ctx context.Context, b *bench) ([]line, error) {
		rate, rows := newLine("catch-up, "+title, "1,000 rows/s"), b.scaled(rows, bulkSize)
		return []line{rate}, b.inLab(ctx, func(l *lab) error {
			return l.readBacklog(ctx, write, rows, slices.Repeat(b.Consumers, b.Rounds), func(p process, took time.Duration) error {
				rate.add(p.consumer, float64(rows)/1000/took.Seconds())
				return nil
			})
		}, mysqlArgs...)
	}
}

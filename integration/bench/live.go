package main

import (
	"context"
	"slices"
	"time"
)

// live caches that many rows for each deleting consumer in turn, for some rounds, and calls
// watch once the consumer has shown, on row 1, that it follows the binlog.
func (b *bench) live(ctx context.Context, rows, rounds int, watch func(*lab, process) error) error {
	for _, c := range slices.Repeat(b.deleters(), rounds) {
		err := b.inLab(ctx, func(l *lab) error {
			if err := l.load(ctx, watched, rows); err != nil {
				return err
			}
			if err := l.cache(ctx, rows); err != nil {
				return err
			}
			reader, err := l.bookmark(ctx, c)
			if err != nil {
				return err
			}
			return reader.run(func(p process) error {
				if err := l.exec(ctx, updateOne("1")); err != nil {
					return err
				}
				if err := l.awaitRow(ctx, p, 1); err != nil {
					return err
				}
				time.Sleep(secondDeletes)
				return watch(l, p)
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// paced calls step count times, one each interval, whether or not the consumer keeps up.
func paced(count int, interval time.Duration, step func(i int) error) error {
	start := time.Now()
	for i := range count {
		time.Sleep(time.Until(start.Add(time.Duration(i) * interval)))
		if err := step(i); err != nil {
			return err
		}
	}
	return nil
}

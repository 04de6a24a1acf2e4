package main

import (
	"context"
	"fmt"
	"time"
)

// backlogMemory measures peak memory on a backlog, on ten times as much, and on one huge transaction.
func backlogMemory(ctx context.Context, b *bench) ([]line, error) {
	var lines []line
	small := b.scaled(100_000, bulkSize)
	for _, load := range []struct {
		title string
		write backlog
		rows  int
	}{
		{"a backlog", bulkRows, small},
		{"a backlog", bulkRows, 10 * small},
		{"one transaction", oneTransaction, 20 * small},
	} {
		peak := newLine(fmt.Sprintf("peak memory, %s of %d rows", load.title, load.rows), "MB")
		err := b.inLab(ctx, func(l *lab) error {
			var readings []reading
			for _, c := range b.deleters() {
				readings = append(readings, reading{lab: *l, consumer: c, watch: func(p process, rows int) error {
					if _, err := l.timeDeletes(ctx, p, rows); err != nil {
						return err
					}
					return peak.addPeakMemory(p)
				}})
			}
			return l.readBacklog(ctx, load.write, load.rows, 1, readings...)
		})
		if err != nil {
			return nil, err
		}
		lines = append(lines, peak)
	}
	return lines, nil
}

func (l line) addPeakMemory(p process) error {
	time.Sleep(secondDeletes)
	megabytes, err := p.peakMegabytes()
	l.add(p.consumer, megabytes)
	return err
}

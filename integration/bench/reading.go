package main

import (
	"context"
	"fmt"
	"slices"
)

// A reading is one consumer's way through a backlog, in its own copy of the lab.
type reading struct {
	lab      lab
	consumer consumer
	// watch takes the figures from the running consumer, on a backlog of that many rows.
	watch func(p process, rows int) error
	// before, unless it is nil, is called just before the consumer starts.
	before func()
}

// reading adds the consumer's catch-up rate to each of the lines.
func (l lab) reading(ctx context.Context, c consumer, rates ...line) reading {
	return reading{lab: l, consumer: c, watch: func(p process, rows int) error {
		took, err := l.timeDeletes(ctx, p, c.cachedRows(rows))
		for _, rate := range rates {
			rate.addRate(c, rows, took)
		}
		return err
	}}
}

func catchUpLine(title string) line { return newLine("catch-up, "+title, "1,000 rows/s") }

// readBacklog writes a backlog once, and has the readings take turns at it.
func (l *lab) readBacklog(ctx context.Context, write backlog, rows, rounds int, readings ...reading) error {
	readings = slices.Repeat(readings, rounds)
	launchers := make([]launcher, len(readings))
	for i, r := range readings {
		var err error
		if launchers[i], err = r.lab.bookmark(ctx, r.consumer); err != nil {
			return err
		}
	}
	end, err := l.writeBacklog(ctx, write, rows)
	if err != nil {
		return err
	}
	for i, r := range readings {
		reader := launchers[i]
		if r.consumer == theStream {
			reader.command = append(reader.command, "--end-file", end.Name, "--end-offset", fmt.Sprint(end.Pos))
		} else if r.consumer.isPeer() {
			reader.command = append(reader.command, fmt.Sprint(min(rows, warmUpRows)))
		}
		if err := r.lab.cache(ctx, r.consumer.cachedRows(rows)); err != nil {
			return err
		}
		if r.before != nil {
			r.before()
		}
		if err := reader.run(func(p process) error { return r.watch(p, rows) }); err != nil {
			return err
		}
	}
	return nil
}

// compare times the daemon, in the copy of a lab that vary has changed, beside the plain daemon.
func (b *bench) compare(ctx context.Context, title string, write backlog, rows int, vary func(*lab) error) ([]line, error) {
	rate := catchUpLine(title)
	return []line{rate}, b.inLab(ctx, func(l *lab) error {
		variant := *l
		if err := vary(&variant); err != nil {
			return err
		}
		return variant.readBacklog(ctx, write, b.scaled(rows, bulkSize), b.Rounds,
			variant.reading(ctx, theDaemon, rate), l.reading(ctx, thePlain, rate))
	})
}

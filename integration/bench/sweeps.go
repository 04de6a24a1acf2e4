package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// sweeps measures scans of a big cache. Each new row of the unwatched table asks for one pattern.
func sweeps(ctx context.Context, b *bench) ([]line, error) {
	keys, probes, patterns := b.scaled(5_000_000, 1), b.scaled(1000, 1), 10_000
	p99 := newLine(fmt.Sprintf("commit to delete, beside a sweep of %d keys, p99", keys), "ms")
	both := newLine("both sweeps for 10,000 patterns (plain: for one)", "s")
	slowest := newLine("slowest SCAN or UNLINK in those sweeps", "ms")
	return []line{p99, both, slowest}, b.inLab(ctx, func(l *lab) error {
		l.rules += "  - {table: " + unwatched + `, keys: [{pattern: "category:{id}:page:*"}]}` + "\n"
		err := errors.Join(
			l.load(ctx, watched, firstProbe+probes),
			l.redis.Client.WithTimeout(patience).Do(ctx, "DEBUG", "POPULATE", keys, "category").Err(),
			l.redis.Client.Do(ctx, "CONFIG", "SET", "slowlog-log-slower-than", 500, "slowlog-max-len", 1_000_000).Err(),
			l.redis.Client.Do(ctx, "SLOWLOG", "RESET").Err())
		if err != nil {
			return err
		}
		daemon, err := l.bookmark(ctx, theDaemon)
		if err != nil {
			return err
		}
		return daemon.run(func(p process) error {
			return errors.Join(
				l.timeSweep(ctx, p, 1, func(seconds float64) { both.add(thePlain, seconds) }),
				l.timeSweep(ctx, p, patterns, func(seconds float64) { both.add(theDaemon, seconds) }),
				l.probeSweep(ctx, probes, thePlain, p99),
				l.settle(ctx, p),
				l.probeSweep(ctx, probes, theDaemon, p99),
				l.addSlowestCommand(ctx, slowest))
		})
	})
}

// askForSweep logs changes to that many rows, and leaves the table empty.
func (l *lab) askForSweep(ctx context.Context, patterns int) error {
	return l.exec(ctx, l.table.insert(unwatched, patterns)+"; SET sql_log_bin=0; DELETE FROM "+unwatched+"; SET sql_log_bin=1")
}

func (l *lab) timeSweep(ctx context.Context, p process, patterns int, report func(seconds float64)) error {
	const page = "category:1:page:1"
	if err := errors.Join(l.settle(ctx, p), l.redis.Client.Set(ctx, page, "", 0).Err(), l.askForSweep(ctx, patterns)); err != nil {
		return err
	}
	start := time.Now()
	if err := l.settle(ctx, p); err != nil {
		return err
	}
	report(time.Since(start).Seconds())
	if gone, err := l.gone(ctx, page); !gone {
		return errors.Join(errors.New("the sweep left "+page), err)
	}
	return nil
}

// probeSweep keeps asking for sweeps while it probes, except for thePlain.
func (l *lab) probeSweep(ctx context.Context, probes int, c consumer, p99 line) error {
	if err := l.cache(ctx, firstProbe+probes); err != nil {
		return err
	}
	var asking errgroup.Group
	if c != thePlain {
		asking.Go(func() error {
			return paced(1+int(time.Duration(probes)*probeInterval/time.Second), time.Second, func(int) error { return l.askForSweep(ctx, 1) })
		})
	}
	delays, err := l.probe(ctx, probes)
	if err == nil {
		p99.add(c, quantile(delays, 0.99))
	}
	return errors.Join(err, asking.Wait())
}

// addSlowestCommand adds 0 if no command reached the slow log.
func (l *lab) addSlowestCommand(ctx context.Context, slowest line) error {
	entries, err := l.redis.Client.SlowLogGet(ctx, -1).Result()
	var longest time.Duration
	for _, entry := range entries {
		if entry.Args[0] == "scan" || entry.Args[0] == "unlink" { // the others are the benchmark's own
			longest = max(longest, entry.Duration)
		}
	}
	slowest.add(theDaemon, longest.Seconds()*1000)
	return err
}

package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

// Probes are single-row updates of the rows from firstProbe on. Their interval
// does not divide that of the bursts, so they meet every part of one.
const (
	firstProbe    = 2
	probeInterval = 7 * time.Millisecond
	burstRows     = 2000
	burstInterval = 100 * time.Millisecond
)

func quietLatency(ctx context.Context, b *bench) ([]line, error) {
	p50, probes := newLine("commit to delete, quiet, p50", "ms"), b.scaled(1000, 1)
	return []line{p50}, b.live(ctx, firstProbe+probes, b.Rounds, func(l *lab, p process) error {
		delays, err := l.probe(ctx, probes)
		if err == nil {
			p50.add(p.consumer, quantile(delays, 0.5))
		}
		return err
	})
}

// busyLatency probes beside bursts of updates. That is also the steady work in which memory is measured.
func busyLatency(ctx context.Context, b *bench) ([]line, error) {
	p99, peak := newLine("commit to delete, beside 2,000-row updates, p99", "ms"), newLine("peak memory, steady work", "MB")
	probes := b.scaled(2000, 1)
	firstBurst, bursts := firstProbe+probes, 1+int(time.Duration(probes)*probeInterval/burstInterval)
	return []line{p99, peak}, b.live(ctx, firstBurst+bursts*burstRows, b.Rounds, func(l *lab, p process) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error {
			return paced(bursts, burstInterval, func(i int) error {
				return l.exec(ctx, update(watched, strconv.Itoa(firstBurst+i*burstRows), burstRows))
			})
		})
		var delays []float64
		group.Go(func() (err error) {
			delays, err = l.probe(ctx, probes)
			return err
		})
		if err := group.Wait(); err != nil {
			return err
		}
		p99.add(p.consumer, quantile(delays, 0.99))
		return peak.addPeakMemory(p)
	})
}

// probe returns the milliseconds from sending each COMMIT until Redis announces
// the key's deletion, which can come before the COMMIT's answer.
func (l *lab) probe(ctx context.Context, count int) ([]float64, error) {
	if err := l.redis.Client.ConfigSet(ctx, "notify-keyspace-events", "Kg").Err(); err != nil {
		return nil, err
	}
	channels, probeOf := make([]string, count), map[string]int{}
	for i := range channels {
		channels[i] = "__keyspace@0__:" + idKey(firstProbe+i)
		probeOf[channels[i]] = i
	}
	deletions := l.redis.Client.Subscribe(ctx, channels...)
	defer deletions.Close()
	if _, err := deletions.Receive(ctx); err != nil {
		return nil, err
	}

	committed, deleted := make([]time.Time, count), make([]time.Time, count)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { deletions.Close() })
	group.Go(func() error {
		return paced(count, probeInterval, func(i int) (err error) {
			committed[i], err = l.commitUpdate(ctx, firstProbe+i)
			return err
		})
	})
	group.Go(func() error {
		for range count {
			message, err := deletions.ReceiveMessage(ctx)
			if err != nil {
				return fmt.Errorf("wait for a deletion: %w", err)
			}
			deleted[probeOf[message.Channel]] = time.Now()
		}
		return nil
	})
	err := group.Wait()
	delays := make([]float64, count)
	for i := range delays {
		delays[i] = deleted[i].Sub(committed[i]).Seconds() * 1000
	}
	return delays, err
}

func (l *lab) commitUpdate(ctx context.Context, id int) (sent time.Time, err error) {
	tx, err := l.mysql.DB.BeginTx(ctx, nil)
	if err != nil {
		return sent, err
	}
	if _, err := tx.ExecContext(ctx, updateOne(strconv.Itoa(id))); err != nil {
		return sent, err // ending ctx rolls it back
	}
	return time.Now(), tx.Commit()
}

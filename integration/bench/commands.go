package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"invalidator/deadletter"
	"invalidator/internal/state"
	"invalidator/mapping"
	"invalidator/retry"
)

// commands measures the wall time and peak memory of the commands that operators run.
func commands(tables, rows, letters int) func(context.Context, *bench) ([]line, error) {
	return func(ctx context.Context, b *bench) ([]line, error) {
		var timer commandTimer
		err := b.inLab(ctx, func(l *lab) error {
			timer.lab = l
			if err := timer.initAndCheck(ctx, b.scaled(tables, 1)); err != nil {
				return err
			}
			if err := timer.deadLetters(ctx, b.scaled(letters, bulkSize)); err != nil {
				return err
			}
			return timer.verify(ctx, b.scaled(rows, bulkSize))
		})
		return timer.lines, err
	}
}

type commandTimer struct {
	*lab
	lines []line
}

func (t *commandTimer) initAndCheck(ctx context.Context, tables int) error {
	if err := t.exec(ctx, "CREATE DATABASE wide"); err != nil {
		return err
	}
	if err := t.createTables(ctx, "wide.part", tables); err != nil {
		return err
	}
	var draft strings.Builder
	size := fmt.Sprint(tables, " tables")
	if err := t.time(ctx, "init, "+size, &draft, "init", "wide"); err != nil {
		return err
	}
	_, t.rules, _ = strings.Cut(draft.String(), "rules:\n")
	return t.time(ctx, "check, "+size, nil, "check")
}

func (t *commandTimer) deadLetters(ctx context.Context, count int) error {
	if err := state.Migrate(ctx, t.mysql.DB); err != nil {
		return err
	}
	table := deadletter.NewTable(t.mysql.DB, "default", zap.NewNop())
	for first := 1; first <= count; first += bulkSize {
		var letters []retry.Task
		for id := first; id < first+bulkSize; id++ {
			// Packing gives a task its ID. Tasks that were packed together would become one.
			letters = append(letters, retry.Pack([]retry.Task{{
				Work:      mapping.Invalidation{Rule: watched, Cache: "default", Keys: mapping.KeysOf(idKey(id), skuKey(id))},
				ChangedAt: time.Now(), LastError: "connection refused", Dead: true,
			}})...)
		}
		if err := table.Add(ctx, letters); err != nil {
			return err
		}
	}
	if err := t.cache(ctx, count); err != nil {
		return err
	}
	size := fmt.Sprint(count, " letters")
	if err := t.time(ctx, "deadletter list, "+size, nil, "deadletter", "list"); err != nil {
		return err
	}
	if err := t.time(ctx, "deadletter replay --all, "+size, nil, "deadletter", "replay", "--all"); err != nil {
		return err
	}
	gone, err := t.allGone(ctx)
	if err == nil && !gone {
		err = fmt.Errorf("the replay of %s left keys", size)
	}
	return err
}

func (t *commandTimer) verify(ctx context.Context, rows int) error {
	if err := t.load(ctx, watched, rows); err != nil {
		return err
	}
	for first := 1; first <= rows; first += bulkSize {
		_, err := t.redis.Client.Pipelined(ctx, func(p redis.Pipeliner) error {
			for id := first; id < first+bulkSize; id++ {
				p.Set(ctx, idKey(id), fmt.Sprintf(`{"id":%d,"sku":%q}`, id, strings.TrimPrefix(skuKey(id), skuPrefix)), 0)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	t.rules = rule(watched, idTemplate) + "    verify: {id: $.id, sku: $.sku}\n"
	return t.time(ctx, fmt.Sprintf("verify --all, %d rows", rows), nil, "verify", "--all", "--rate", "1000000000")
}

// time polls for memory, since what the kernel reports at a child's exit includes its parent's.
func (t *commandTimer) time(ctx context.Context, title string, stdout io.Writer, args ...string) error {
	command, err := t.invalidator(args...)
	if err != nil {
		return err
	}
	start := time.Now()
	return launcher{consumer: theDaemon, command: command, stdout: stdout}.run(func(p process) error {
		var megabytes float64
		for ctx.Err() == nil && !p.Wait(pollInterval) {
			if now, err := p.peakMegabytes(); err == nil {
				megabytes = max(megabytes, now)
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if code := p.ExitCode(); code != 0 {
			return fmt.Errorf("%s: exit code %d", title, code)
		}
		wall, peak := newLine(title, "s"), newLine(title+", peak memory", "MB")
		wall.add(theDaemon, time.Since(start).Seconds())
		peak.add(theDaemon, megabytes)
		t.lines = append(t.lines, wall, peak)
		return nil
	})
}

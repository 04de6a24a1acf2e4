package main

import (
	"context"

	"invalidator/internal/servers"
)

// catchUp measures how many watched rows a second each consumer gets through.
func catchUp(title string, write backlog, rows int, mysqlArgs ...string) func(context.Context, *bench) ([]line, error) {
	return func(ctx context.Context, b *bench) ([]line, error) {
		rate := catchUpLine(title)
		return []line{rate}, b.inLab(ctx, func(l *lab) error {
			var readings []reading
			for _, c := range b.Consumers {
				readings = append(readings, l.reading(ctx, c, rate))
			}
			return l.readBacklog(ctx, write, b.scaled(rows, bulkSize), b.Rounds, readings...)
		}, mysqlArgs...)
	}
}

// bulk also reads its backlog with few keys cached, where Redis is less of a limit.
func bulk(ctx context.Context, b *bench) ([]line, error) {
	full, few := catchUpLine("1,000-row transactions"), catchUpLine("the same, 1 row in 500 cached")
	return []line{full, few}, b.inLab(ctx, func(l *lab) error {
		sparse := *l
		sparse.sparse = true
		var readings []reading
		for _, c := range b.Consumers {
			switch c {
			case theStream:
				readings = append(readings, l.reading(ctx, c, full, few))
			case theDaemon, theBaseline:
				readings = append(readings, l.reading(ctx, c, full), sparse.reading(ctx, c, few))
			default:
				readings = append(readings, l.reading(ctx, c, full))
			}
		}
		return l.readBacklog(ctx, bulkRows, b.scaled(1_000_000, bulkSize), b.Rounds, readings...)
	})
}

func compressed(ctx context.Context, b *bench) ([]line, error) {
	setting := "--binlog-transaction-compression=ON"
	if b.Flavor == servers.MariaDB {
		setting = "--log-bin-compress=ON"
	}
	narrowed := *b
	narrowed.Consumers = b.deleters()
	return catchUp("1,000-row transactions, compressed", bulkRows, 200_000, setting)(ctx, &narrowed)
}

func mariaDB(ctx context.Context, b *bench) ([]line, error) {
	narrowed := *b
	narrowed.Consumers, narrowed.Flavor = b.deleters(), servers.MariaDB
	return catchUp("1,000-row transactions, MariaDB", bulkRows, 200_000)(ctx, &narrowed)
}

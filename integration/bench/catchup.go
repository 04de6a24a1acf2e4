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

package main

import (
	"context"
	"fmt"
	"slices"

	"invalidator/internal/servers"
)

// Each variant deletes the same keys as the plain daemon.

func filters(ctx context.Context, b *bench) ([]line, error) {
	return b.compare(ctx, "filters, where and ignore", bulkRows, 300_000, func(l *lab) error {
		status := column{"status", "VARCHAR(8)", "'live'"}
		l.table = append(slices.Clip(l.table), status)
		l.rules = rule(watched, keyPrefix+"{id|div(1)}", skuPrefix+"{sku|lower|upper}") +
			"    where: {status: [live, sold]}\n    ignore: [description, attributes]\n"
		return l.exec(ctx, "ALTER TABLE "+watched+" ADD "+status.name+" "+status.sqlType)
	})
}

// Finding a table's rules is a cost of each transaction, so this and tableWildcard read small ones.
func manyRules(ctx context.Context, b *bench) ([]line, error) {
	const count, tables = 1000, 100
	return b.compare(ctx, "single-row transactions, 1,000 rules", singleRows, 100_000, func(l *lab) error {
		for i := range count - 1 {
			l.rules += rule(fmt.Sprint("shop.other", i%tables), fmt.Sprintf("other%d:{id}", i))
		}
		return l.createTables(ctx, "shop.other", tables)
	})
}

func tableWildcard(ctx context.Context, b *bench) ([]line, error) {
	tables := b.scaled(10_000, 1)
	return b.compare(ctx, fmt.Sprintf("single-row transactions, a wildcard for %d tables", tables), singleRows, 100_000, func(l *lab) error {
		l.rules = rule(watched+"*", idTemplate, skuTemplate)
		return l.createTables(ctx, watched, tables-1)
	})
}

func redisCluster(ctx context.Context, b *bench) ([]line, error) {
	rate := catchUpLine("Redis Cluster of 3")
	return []line{rate}, b.inLab(ctx, func(l *lab) error {
		cluster, err := servers.StartRedisCluster(l.dir, 3, 0)
		if err != nil {
			return err
		}
		defer cluster.Stop()
		readings := []reading{l.reading(ctx, thePlain, rate)}
		l.cluster, l.redisURL = cluster, cluster.URL()
		for _, c := range b.deleters() {
			readings = append(readings, l.reading(ctx, c, rate))
		}
		return l.readBacklog(ctx, bulkRows, b.scaled(150_000, bulkSize), b.Rounds, readings...)
	})
}

func lookupsAndTags(ctx context.Context, b *bench) ([]line, error) {
	lookups, tags := catchUpLine("a lookup for each row"), catchUpLine("a tag for each row")
	return []line{lookups, tags}, b.inLab(ctx, func(l *lab) error {
		looking, tagging := *l, *l
		looking.rules = rule(watched, idTemplate, skuPrefix+"{found}") + "    lookup: SELECT sku AS found FROM " + watched + " WHERE id = :id\n"
		tagging.tagged = true
		tagging.rules = fmt.Sprintf("  - {table: %s, keys: [{tag: %q}, %q], sweep: false}\n", watched, tagPrefix+"{id}", skuTemplate)
		return l.readBacklog(ctx, bulkRows, b.scaled(200_000, bulkSize), b.Rounds,
			looking.reading(ctx, theDaemon, lookups), tagging.reading(ctx, theDaemon, tags), l.reading(ctx, thePlain, lookups, tags))
	})
}

package main

import (
	"context"
	"fmt"
	"time"
)

const bulkSize = 1000

// A backlog logs one change to each of that many watched rows, in the order of their ids.
type backlog func(ctx context.Context, l *lab, rows int) error

func singleRows(ctx context.Context, l *lab, rows int) error {
	return l.loop(ctx, rows, 1, updateOne("i"))
}

func bulkRows(ctx context.Context, l *lab, rows int) error {
	return l.loop(ctx, rows, bulkSize, update(watched, "i", bulkSize))
}

func mostlyUnwatched(ctx context.Context, l *lab, rows int) error {
	if err := l.load(ctx, unwatched, 9*bulkSize); err != nil {
		return err
	}
	statements := update(watched, "i", bulkSize)
	for n := range 9 {
		statements = update(unwatched, fmt.Sprint(1+n*bulkSize), bulkSize) + ";" + statements
	}
	return l.loop(ctx, rows, bulkSize, statements)
}

func oneTransaction(ctx context.Context, l *lab, rows int) error {
	return l.exec(ctx, l.table.insert(watched, rows))
}

// loop loads the watched table, and has the server run statements for every
// step'th id i, each as a transaction.
func (l *lab) loop(ctx context.Context, rows, step int, statements string) error {
	if err := l.load(ctx, watched, rows); err != nil {
		return err
	}
	return l.exec(ctx, fmt.Sprintf(`SET sql_log_bin=0;
		CREATE PROCEDURE shop.backlog() BEGIN
			DECLARE i INT DEFAULT 1;
			WHILE i <= %d DO %s; SET i = i + %d; END WHILE;
		END;
		SET sql_log_bin=1;
		CALL shop.backlog()`, rows, statements, step))
}

// readBacklog writes a backlog once, and has each consumer in turn read it. It
// calls caughtUp while the consumer still runs, with the time from the first
// key's deletion until every key was gone, which leaves out start-up.
func (l *lab) readBacklog(ctx context.Context, write backlog, rows int, consumers []consumer, caughtUp func(process, time.Duration) error) error {
	launchers := make([]launcher, len(consumers))
	for i, c := range consumers {
		var err error
		if launchers[i], err = l.bookmark(ctx, c); err != nil {
			return err
		}
	}
	if err := write(ctx, l, rows); err != nil {
		return err
	}
	end, err := l.position(ctx)
	if err != nil {
		return err
	}
	// The server would otherwise write its pages out during the first reading.
	if err := l.exec(ctx, "FLUSH TABLES "+watched+", "+unwatched+" FOR EXPORT; UNLOCK TABLES"); err != nil {
		return err
	}
	for _, reader := range launchers {
		cached := rows
		if reader.consumer == theStream {
			cached = streamRows
			reader.command = append(reader.command, "--end-file", end.Name, "--end-offset", fmt.Sprint(end.Pos))
		}
		if err := l.cache(ctx, cached); err != nil {
			return err
		}
		if err := reader.run(func(p process) error { return l.timeDeletes(ctx, p, cached, caughtUp) }); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) timeDeletes(ctx context.Context, p process, rows int, done func(process, time.Duration) error) error {
	if err := l.awaitRow(ctx, p, 1); err != nil {
		return err
	}
	start := time.Now()
	if err := l.awaitRow(ctx, p, rows); err != nil {
		return err
	}
	if err := p.await(ctx, "delete every key", func() (bool, error) { return l.allGone(ctx) }); err != nil {
		return err
	}
	return done(p, time.Since(start))
}

func (l *lab) awaitRow(ctx context.Context, p process, id int) error {
	return p.await(ctx, "delete "+idKey(id), func() (bool, error) { return l.gone(ctx, idKey(id)) })
}

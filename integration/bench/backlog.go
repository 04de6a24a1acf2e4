package main

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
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

func (l *lab) writeBacklog(ctx context.Context, write backlog, rows int) (end mysql.Position, err error) {
	if err := write(ctx, l, rows); err != nil {
		return end, err
	}
	if end, err = l.position(ctx); err != nil {
		return end, err
	}
	// The server and the kernel would otherwise write their pages out during the readings.
	defer syscall.Sync()
	return end, l.exec(ctx, "FLUSH TABLES "+watched+", "+unwatched+" FOR EXPORT; UNLOCK TABLES")
}

// timeDeletes returns the time from the first key's deletion until every key
// was gone, which leaves out start-up.
func (l *lab) timeDeletes(ctx context.Context, p process, rows int) (time.Duration, error) {
	if err := l.awaitRow(ctx, p, 1); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := l.awaitRow(ctx, p, rows); err != nil {
		return 0, err
	}
	toLastRow := time.Since(start)
	err := l.awaitAllGone(ctx, p)
	if l.tagged {
		return toLastRow, err // the tags themselves last until the second delete
	}
	return time.Since(start), err
}

func (l *lab) awaitAllGone(ctx context.Context, p process) error {
	return p.await(ctx, "delete every key", func() (bool, error) { return l.allGone(ctx) })
}

func (l *lab) awaitRow(ctx context.Context, p process, id int) error {
	return p.await(ctx, "delete "+idKey(id), func() (bool, error) { return l.gone(ctx, idKey(id)) })
}

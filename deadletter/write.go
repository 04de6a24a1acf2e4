package deadletter

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"invalidator/internal/mysqlconn"
	"invalidator/retry"
)

const (
	// A page, which one statement reads or writes, ends at either limit.
	pageRows  = 1000
	pageBytes = 2 << 20

	writeTimeout = 30 * time.Second
)

// write runs a transaction, and runs it again if it loses a deadlock.
func (t *Table) write(ctx context.Context, statements func(*sql.Tx) error) (err error) {
	if err := t.writers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.writers.Release(1)
	// The wait for a turn is not timed: a large replay queues many pages.
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for {
		if err := t.transact(ctx, statements); mysqlconn.Code(err) != gomysql.ER_LOCK_DEADLOCK {
			return err
		}
	}
}

func (t *Table) transact(ctx context.Context, statements func(*sql.Tx) error) error {
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := statements(tx); err != nil {
		_ = tx.Rollback() // the first error is the one to report
		return err
	}
	return tx.Commit()
}

// put inserts tasks or updates them. A letter never goes back to an earlier status.
//
// The keys have a table of their own because the binlog holds the whole of an
// updated row: this way a failed attempt logs a few bytes.
func (t *Table) put(ctx context.Context, tx *sql.Tx, tasks []retry.Task) error {
	for len(tasks) > 0 {
		var rows, bodies []any
		count, size := 0, 0
		for ; count < min(len(tasks), pageRows) && size < pageBytes; count++ {
			task := tasks[count]
			body, err := encodeBody(task)
			if err != nil {
				return err
			}
			status := Retrying
			if task.Dead {
				status = Dead
			}
			rows = append(rows, t.name, task.ID, status, clip(task.Work.Rule, 1024), clip(task.Work.Cache, 255),
				clip(task.Origin, 600), task.Attempts, task.LastError, task.ChangedAt.UTC(), task.TriedAt.UTC(), task.Due.UTC(),
				len(body), digest(body), task.Dead && t.topic != nil)
			bodies = append(bodies, t.name, task.ID, body)
			size += len(body)
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO invalidator.retries
			(name, id, status, rule, cache, origin, attempts, last_error, changed_at, tried_at, due_at, size, digest, unpublished)
			VALUES `+tuples(count, len(rows)/count)+` ON DUPLICATE KEY UPDATE
			unpublished = IF(status = 'retrying', VALUES(unpublished), unpublished),
			status = IF(status = 'retrying', VALUES(status), status),
			attempts = VALUES(attempts), last_error = VALUES(last_error),
			tried_at = VALUES(tried_at), due_at = VALUES(due_at), size = VALUES(size), digest = VALUES(digest)`, rows...); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "INSERT INTO invalidator.retry_work (name, id, body) VALUES "+tuples(count, 3)+
			" ON DUPLICATE KEY UPDATE body = VALUES(body)", bodies...); err != nil {
			return err
		}
		tasks = tasks[count:]
	}
	return nil
}

func digest(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

// encodeBody keeps an unreadable message as it came, for a release that can read it.
func encodeBody(task retry.Task) ([]byte, error) {
	if task.Unreadable != nil {
		return task.Unreadable, nil
	}
	return retry.Task{Work: task.Work}.Encode()
}

func (t *Table) remove(ctx context.Context, tx *sql.Tx, ids []string) error {
	if _, err := t.apply(ctx, tx, ids, "DELETE FROM invalidator.retries WHERE"); err != nil {
		return err
	}
	_, err := t.apply(ctx, tx, ids, "DELETE FROM invalidator.retry_work WHERE")
	return err
}

// close ends the letters that are still dead, and counts them.
func (t *Table) close(ctx context.Context, tx *sql.Tx, ids []string, status Status) (int64, error) {
	return t.apply(ctx, tx, ids,
		"UPDATE invalidator.retries FORCE INDEX (PRIMARY) SET status = ?, closed_at = UTC_TIMESTAMP(6) WHERE status = 'dead' AND", status)
}

// apply completes a statement with the condition for the given rows, runs it, and counts those it changed.
func (t *Table) apply(ctx context.Context, tx *sql.Tx, ids []string, statement string, args ...any) (count int64, err error) {
	for page := range slices.Chunk(ids, pageRows) {
		rows := t.withIDs(page)
		result, err := tx.ExecContext(ctx, statement+" "+rows.text, slices.Concat(args, rows.args)...)
		if err != nil {
			return 0, err
		}
		n, err := result.RowsAffected()
		if err != nil {
			return 0, err
		}
		count += n
	}
	return count, nil
}

func tuples(count, width int) string {
	tuple := "(?" + strings.Repeat(",?", width-1) + ")"
	return tuple + strings.Repeat(","+tuple, count-1)
}

func clip(s string, length int) []byte { return []byte(s[:min(len(s), length)]) }

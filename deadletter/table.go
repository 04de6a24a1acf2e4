// Package deadletter keeps the retry table: the dead letters, and the queue of
// retries when Kafka is absent or down.
package deadletter

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"invalidator/internal/mysqlconn"
	"invalidator/internal/wait"
	"invalidator/retry"
)

// Status is where a task in the table stands.
type Status string

// A task is Retrying while it has attempts left, and a letter from then on.
const (
	Retrying Status = "retrying"
	Dead     Status = "dead"
	Resolved Status = "resolved"
	Dropped  Status = "dropped"
)

// Letter is a task as the table holds it.
type Letter struct {
	retry.Task
	Status Status
}

// Topic takes a copy of each dead letter. *retry.Kafka is one.
type Topic interface {
	PublishLetters(ctx context.Context, letters []retry.Task) error
}

// maxWriters bounds the connections that the table writes with.
const maxWriters = 3

// Table is one source's part of the retry table.
type Table struct {
	db      *sql.DB
	name    string
	log     *zap.Logger
	topic   Topic
	writers *semaphore.Weighted

	retrying, dead retry.Tally
	enqueued       chan struct{}
}

// NewTable does not connect.
func NewTable(db *sql.DB, name string, log *zap.Logger) *Table {
	return &Table{db: db, name: name, log: log, writers: semaphore.NewWeighted(maxWriters), enqueued: make(chan struct{}, 1)}
}

// CopyTo has every new letter copied to the topic by Run, as soon as the topic
// can be reached. Call it in every process, before any other method.
func (t *Table) CopyTo(topic Topic) { t.topic = topic }

// Enqueue returns nil once the tasks are committed.
func (t *Table) Enqueue(ctx context.Context, tasks []retry.Task) error {
	return t.retrying.Add(tasks, func() error {
		wait.Wake(t.enqueued)
		return t.insert(ctx, retry.Pack(tasks), nil)
	})
}

// Add implements retry.DeadLetters. A letter that is added twice is kept once.
func (t *Table) Add(ctx context.Context, letters []retry.Task) error {
	return t.dead.Add(letters, func() error { return t.insert(ctx, nil, letters) })
}

// insert stores tasks and new letters in place of the replaced ones.
func (t *Table) insert(ctx context.Context, tasks, letters []retry.Task, replaced ...retry.Task) error {
	err := t.write(ctx, func(tx *sql.Tx) error {
		fresh, err := t.withoutTwins(ctx, tx, letters)
		if err != nil {
			return err
		}
		kept := slices.Concat(tasks, fresh)
		if err := t.remove(ctx, tx, without(replaced, kept)); err != nil {
			return err
		}
		return t.put(ctx, tx, kept)
	})
	if err != nil {
		return fmt.Errorf("write to the retry table: %w", err)
	}
	return nil
}

// Backlog is the tasks with attempts left. It does not block, and is current only while Run runs.
func (t *Table) Backlog() retry.Backlog { return t.retrying.Backlog() }

// Letters is the unresolved dead letters. It does not block, and is current only while Run runs.
func (t *Table) Letters() retry.Backlog { return t.dead.Backlog() }

// Counts is what the table holds.
type Counts struct {
	Retries, Letters retry.Backlog
}

// Count reads the table. One that was never made is empty.
func (t *Table) Count(ctx context.Context) (c Counts, err error) {
	if c.Retries, err = t.count(ctx, Retrying); err == nil {
		c.Letters, err = t.count(ctx, Dead)
	}
	return c, err
}

func (t *Table) count(ctx context.Context, status Status) (b retry.Backlog, err error) {
	err = t.db.QueryRowContext(ctx, "SELECT COUNT(*), MIN(changed_at) FROM invalidator.retries WHERE name = ? AND status = ?",
		t.name, status).Scan(&b.Tasks, utc{&b.Oldest})
	if err != nil && !neverMade(err) {
		return b, fmt.Errorf("count the retry table: %w", err)
	}
	return b, nil
}

func neverMade(err error) bool {
	code := mysqlconn.Code(err)
	return code == gomysql.ER_NO_SUCH_TABLE || code == gomysql.ER_BAD_DB_ERROR
}

// utc scans a DATETIME, which the table keeps in UTC. NULL is the zero time.
type utc struct{ *time.Time }

func (u utc) Scan(value any) (err error) {
	switch v := value.(type) {
	case time.Time:
		*u.Time = v
	case []byte:
		*u.Time, err = time.Parse(time.DateTime, string(v))
	}
	return err
}

func ids(tasks []retry.Task) []string {
	list := make([]string, len(tasks))
	for i, task := range tasks {
		list[i] = task.ID
	}
	return list
}

// without returns the IDs of the tasks that are not among the others.
func without(tasks, others []retry.Task) []string {
	excluded := ids(others)
	slices.Sort(excluded)
	return slices.DeleteFunc(ids(tasks), func(id string) bool {
		_, found := slices.BinarySearch(excluded, id)
		return found
	})
}

package deadletter

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"go.uber.org/zap"

	"invalidator/internal/wait"
	"invalidator/retry"
)

const (
	idlePoll = time.Second
	busyPoll = 200 * time.Millisecond
	// restFactor is how much longer than it ran a step rests, however large the table.
	restFactor = 10
	// keepClosed is how long a resolved or dropped letter can still be shown.
	keepClosed = 24 * time.Hour
	prunePause = 10 * time.Minute
)

// Run is the scheduled job: it tries the tasks that are due and the dead
// letters, copies new letters to the topic, and prunes closed ones. It waits out
// outages, writes nothing when idle, and returns nil when ctx ends.
func (t *Table) Run(ctx context.Context, r *retry.Retrier) error {
	var wg sync.WaitGroup
	repeat := func(what string, wake <-chan struct{}, step func(context.Context) (rest time.Duration, err error)) {
		wg.Go(func() {
			for failing := false; ctx.Err() == nil; {
				rest, err := step(ctx)
				if err != nil && !failing && ctx.Err() == nil {
					t.log.Warn("cannot "+what+" yet; trying again", zap.Error(err))
				}
				if failing = err != nil; failing {
					rest = idlePoll
				}
				select {
				case <-ctx.Done():
				case <-wake:
					wait.For(ctx, busyPoll/2) // a stream of writes must not make this a busy loop
				case <-time.After(rest):
				}
			}
		})
	}
	q := &queue{Table: t, retrier: r, attempts: &wg, underWay: map[string]bool{}}
	rounds := &rounds{Table: t, retrier: r, running: &wg, byCache: map[string]*round{}}
	repeat("work the retry table", t.enqueued, q.step)
	repeat("try the dead letters", nil, rounds.step)
	repeat("prune the retry table", nil, t.prune)
	if t.topic != nil {
		repeat("copy dead letters to Kafka", nil, t.publish)
	}
	wg.Wait()
	return nil
}

// caches counts the tasks of a status into the tally, and names their caches.
func (t *Table) caches(ctx context.Context, status Status, tally *retry.Tally) (names []string, err error) {
	err = tally.Recount(func() (sum retry.Backlog, err error) {
		err = t.query(ctx, `SELECT cache, COUNT(*), MIN(changed_at) FROM invalidator.retries FORCE INDEX (by_status)
			WHERE name = ? AND status = ? GROUP BY cache`, []any{t.name, status}, func(rows *sql.Rows) error {
			var name string
			var b retry.Backlog
			err := rows.Scan(&name, &b.Tasks, utc{&b.Oldest})
			names, sum = append(names, name), sum.Plus(b)
			return err
		})
		return sum, err
	})
	return names, err
}

func (t *Table) publish(ctx context.Context) (time.Duration, error) {
	for letters, err := range t.load(ctx, selection{"outbox", where("unpublished = 1")}, nil) {
		if err != nil {
			return 0, err
		}
		tasks := tasksOf(letters)
		if err := t.topic.PublishLetters(ctx, tasks); err != nil {
			return 0, err
		}
		if err := t.write(ctx, func(tx *sql.Tx) error {
			_, err := t.apply(ctx, tx, ids(tasks), "UPDATE invalidator.retries SET unpublished = 0 WHERE")
			return err
		}); err != nil {
			return 0, err
		}
	}
	return idlePoll, nil
}

func (t *Table) prune(ctx context.Context) (time.Duration, error) {
	for _, status := range []Status{Resolved, Dropped} {
		for page, err := range t.scan(ctx, withStatus(status).and(where("closed_at < ?", time.Now().UTC().Add(-keepClosed)))) {
			if err == nil {
				err = t.write(ctx, func(tx *sql.Tx) error { return t.remove(ctx, tx, rowIDs(page)) })
			}
			if err != nil {
				return 0, err
			}
		}
	}
	return prunePause, nil
}

package deadletter

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"invalidator/internal/wait"
	"invalidator/retry"
)

// queue works the tasks that have attempts left.
type queue struct {
	*Table
	retrier  *retry.Retrier
	attempts *sync.WaitGroup

	underWay map[string]bool // by ID; only step touches it
	mu       sync.Mutex
	settled  []string
}

// step starts the tasks whose backoff has run out or whose cache has come back.
func (q *queue) step(ctx context.Context) (time.Duration, error) {
	// IDs are released only here, so that a row read below is never older than its last attempt.
	q.mu.Lock()
	for _, id := range q.settled {
		delete(q.underWay, id)
	}
	q.settled = nil
	q.mu.Unlock()

	caches, err := q.caches(ctx, Retrying, &q.retrying)
	if err != nil || q.Backlog().Tasks == 0 {
		return idlePoll, err
	}
	for _, cache := range caches {
		due := where("due_at <= ?", time.Now().UTC())
		if since := q.retrier.UpSince(cache); !since.IsZero() {
			due = where("(due_at <= ? OR tried_at < ?)", time.Now().UTC(), since.UTC())
		}
		rows := withStatus(Retrying).and(where("cache = ?", []byte(cache))).and(due)
		for page, err := range q.load(ctx, rows, func(id string) bool { return q.underWay[id] }) {
			if err != nil {
				return 0, err
			}
			for _, task := range page {
				q.underWay[task.ID] = true
			}
			if err := q.retrier.Start(ctx, q.attempts, tasksOf(page), func(tried, failed []retry.Task) { q.settle(ctx, tried, failed) }); err != nil {
				return 0, err
			}
		}
	}
	return busyPoll, nil
}

// settle replaces the tried rows with what is left of them. If it cannot, they stay due.
func (q *queue) settle(ctx context.Context, tried, failed []retry.Task) {
	// Merging rewrites the keys, so it is done once: when tasks become letters.
	letters := retry.Pack(slices.DeleteFunc(slices.Clone(failed), func(t retry.Task) bool { return !t.Dead }))
	left := slices.DeleteFunc(failed, func(t retry.Task) bool { return t.Dead })
	err := q.dead.Add(letters, func() error { return q.insert(ctx, left, letters, tried...) })
	if err == nil {
		q.retrier.NoteLetters(letters)
	} else if ctx.Err() == nil {
		q.log.Warn("cannot record a retry; it will be repeated", zap.Error(err))
		wait.For(ctx, idlePoll)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.settled = append(q.settled, ids(tried)...)
}

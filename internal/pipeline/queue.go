package pipeline

import (
	"context"
	"sync"
	"time"

	"invalidator/internal/wait"
)

// queue hands work between goroutines, and holds a bounded number of bytes.
type queue struct {
	ledger *ledger
	// limit bounds the queue, and portion what one take merges.
	limit, portion int
	arrived, room  chan struct{}

	mu      sync.Mutex
	waiting []*work
	bytes   int
	takenAt time.Time
}

func newQueue(l *ledger, limit, portion int) *queue {
	return &queue{ledger: l, limit: limit, portion: portion, arrived: make(chan struct{}, 1), room: make(chan struct{}, 1)}
}

func (q *queue) size() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bytes
}

func (q *queue) full() bool { return q.size() >= q.limit }

// offer adds the work unless the queue is full.
func (q *queue) offer(w *work) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes >= q.limit {
		return false
	}
	w.queuedAt = time.Now()
	q.waiting, q.bytes = append(q.waiting, w), q.bytes+w.size()
	wait.Wake(q.arrived)
	return true
}

// forever is the patience of a put that waits as long as it takes.
const forever = 100 * 365 * 24 * time.Hour

// put waits for room, and gives up once the taker has been away for patience.
func (q *queue) put(ctx context.Context, w *work, patience time.Duration) (bool, error) {
	for !q.offer(w) {
		q.mu.Lock()
		left := patience - time.Since(q.takenAt)
		if q.takenAt.IsZero() {
			left = patience
		}
		q.mu.Unlock()
		select {
		case <-q.room:
		case <-time.After(left):
			return q.offer(w), nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	return true, nil
}

// take waits until the first work is due, and returns it merged with the due
// work that follows. So batches form under load, and without a timer.
func (q *queue) take(ctx context.Context, due func(*work) bool) (*work, error) {
	for ctx.Err() == nil {
		w, empty := q.takeDue(due)
		switch {
		case w != nil:
			if wait.Wake(q.room); !empty {
				wait.Wake(q.arrived) // for another taker
			}
			return w, nil
		case empty:
			select {
			case <-q.arrived:
			case <-ctx.Done():
			}
		default:
			wait.For(ctx, wait.Recheck)
		}
	}
	return nil, ctx.Err()
}

func (q *queue) takeDue(due func(*work) bool) (taken *work, empty bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		next := q.waiting[0]
		if taken != nil && (taken.bytes >= q.portion || taken.cache != next.cache) || !due(next) {
			break
		}
		q.waiting[0], q.waiting, q.bytes = nil, q.waiting[1:], q.bytes-next.size()
		if taken == nil {
			taken, q.takenAt = next, time.Now()
			continue
		}
		q.ledger.merge(taken.hold, next.hold)
		taken.absorb(next)
	}
	return taken, len(q.waiting) == 0
}

func atOnce(*work) bool { return true }

// serve handles the queue's work until ctx ends.
func (q *queue) serve(due func(*work) bool, handle func(context.Context, *work)) func(context.Context) error {
	return func(ctx context.Context) error {
		for {
			w, err := q.take(ctx, due)
			if err != nil {
				return err
			}
			handle(ctx, w)
		}
	}
}

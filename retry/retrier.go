package retry

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"invalidator/internal/cache"
)

const (
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
	// maxUnderWay bounds the bytes of the tasks being tried. Start waits for room.
	maxUnderWay  = 64 << 20
	taskOverhead = 1536
)

// Policy says how a task is retried.
type Policy struct {
	// Delay separates the two deletes of an attempt.
	Delay time.Duration
	// Attempts is the number of retries before a dead letter.
	Attempts int
}

// backoff is the wait after that many attempts: it doubles, give or take a fifth.
func backoff(attempts int) time.Duration {
	wait := min(firstBackoff<<min(attempts, 20), maxBackoff)
	return wait - wait/5 + rand.N(2*wait/5)
}

// Retrier makes the attempts, wherever the tasks are kept. It is a prometheus.Collector.
type Retrier struct {
	caches  *cache.Set
	policy  Policy
	log     *zap.Logger
	started time.Time
	room    *semaphore.Weighted

	retries, letters *prometheus.CounterVec
}

// NewRetrier returns a Retrier that is safe for concurrent use.
func NewRetrier(caches *cache.Set, policy Policy, log *zap.Logger) *Retrier {
	counter := func(name, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"rule", "cache"})
	}
	return &Retrier{
		caches: caches, policy: policy, log: log, started: time.Now(), room: semaphore.NewWeighted(maxUnderWay),
		retries: counter("invalidator_retries_total", "Attempts at tasks whose deletes had failed."),
		letters: counter("invalidator_dead_letters_total", "Tasks that became dead letters."),
	}
}

// Describe implements prometheus.Collector.
func (r *Retrier) Describe(ch chan<- *prometheus.Desc) {
	r.retries.Describe(ch)
	r.letters.Describe(ch)
}

// Collect implements prometheus.Collector.
func (r *Retrier) Collect(ch chan<- prometheus.Metric) {
	r.retries.Collect(ch)
	r.letters.Collect(ch)
}

// UpSince returns when a cache last came back, or the zero time while it is
// down. A task last tried before then is due, whatever its backoff. The start
// of this process counts too, since the cache may have returned unwatched.
func (r *Retrier) UpSince(cacheName string) time.Time {
	c := r.caches.Get(cacheName)
	if c == nil {
		return r.started
	}
	switch health := c.Health(); {
	case health.Down:
		return time.Time{}
	case health.RecoveredAt.After(r.started):
		return health.RecoveredAt
	}
	return r.started
}

// Settle stores the outcome of an attempt. Failed holds what is left of the
// tried tasks, under the same IDs; the others are done.
type Settle func(tried, failed []Task)

// Start begins an attempt at each task: delete, wait the delay, delete again.
// It returns once they are under way in wg. Each cache's keys, and its sweeps,
// proceed and are settled on their own. An attempt that ctx ends is not settled.
func (r *Retrier) Start(ctx context.Context, wg *sync.WaitGroup, tasks []Task, settle Settle) error {
	type lane struct {
		cache  string
		sweeps bool
	}
	lanes, sizes := map[lane][]Task{}, map[lane]int{}
	for _, task := range tasks {
		l := lane{task.Work.Cache, len(task.Work.Sweeps) > 0}
		lanes[l] = append(lanes[l], task)
		sizes[l] += task.Work.Size() + len(task.Unreadable) + taskOverhead
	}
	for l, tried := range lanes {
		size := int64(min(sizes[l], maxUnderWay))
		if err := r.room.Acquire(ctx, size); err != nil {
			return err
		}
		wg.Go(func() {
			defer r.room.Release(size)
			if failed := r.attempt(ctx, l.cache, tried); ctx.Err() == nil {
				settle(tried, failed)
			}
		})
	}
	return nil
}

// attempt tries tasks for one cache, and returns what is left of them.
func (r *Retrier) attempt(ctx context.Context, cacheName string, tasks []Task) (failed []Task) {
	began, c := time.Now(), r.caches.Get(cacheName)
	var runnable []Task
	for _, task := range tasks {
		if task.Unreadable == nil && c != nil {
			r.retries.WithLabelValues(task.Work.Rule, cacheName).Inc()
			runnable = append(runnable, task)
			continue
		}
		if task.Unreadable == nil {
			task.LastError = errorText(fmt.Sprintf("no cache is named %q; add it with --redis NAME=URL", cacheName))
		}
		task.Dead, task.TriedAt, task.Due = true, began, began.Add(maxBackoff)
		failed = append(failed, task)
	}
	waits := map[int]time.Duration{} // tasks that fail together stay together
	for _, task := range deleteTwice(ctx, c, runnable, r.policy.Delay) {
		task.Attempts++
		if waits[task.Attempts] == 0 {
			waits[task.Attempts] = backoff(task.Attempts)
		}
		task.TriedAt, task.Due = began, time.Now().Add(waits[task.Attempts])
		task.Dead = task.Dead || task.Attempts >= r.policy.Attempts
		failed = append(failed, task)
	}
	return failed
}

// NoteLetters counts and logs the tasks that have just been stored as dead letters.
func (r *Retrier) NoteLetters(stored []Task) {
	for _, task := range stored {
		if task.Dead {
			r.letters.WithLabelValues(task.Work.Rule, task.Work.Cache).Inc()
			r.log.Error("made a dead letter; see invalidator deadletter show", zap.String("id", task.ID),
				zap.String("rule", task.Work.Rule), zap.String("cache", task.Work.Cache),
				zap.Int("keys", task.Work.Len()), zap.String("error", task.LastError))
		}
	}
}

package retry_test

import (
	"slices"
	"testing"
	"time"

	"invalidator/retry"
	"invalidator/retry/retrytest"
)

// BenchmarkTopic writes tasks of 1,000 keys one at a time, and then has a worker
// that is not yet in the group read them and delete every key twice.
func BenchmarkTopic(b *testing.B) {
	const tasks, keysPerTask = 1000, 1000
	c := retrytest.NewCache(b)
	keys := retrytest.Keys("product:sku:", tasks*keysPerTask)
	var in, out time.Duration
	for b.Loop() {
		q := newQueue(b)
		producer := q.process()
		q.enqueue(producer, retrytest.Task("makes the topic"))

		began := time.Now()
		for batch := range slices.Chunk(keys, keysPerTask) {
			check(b, producer.Enqueue(b.Context(), []retry.Task{retrytest.Task(batch...)}))
		}
		in += time.Since(began)

		last := c.Stale(keys[len(keys)-1])
		began = time.Now()
		worker, stop := q.worker(c.Retrier(8))
		awaitEmpty(b, worker)
		out += time.Since(began)
		stop()
		if c.Holds(last.Work.Keys.At(0)) != 0 {
			b.Fatal("the last key was not deleted")
		}
	}
	b.ReportMetric(float64(b.N*len(keys))/in.Seconds(), "keys-in/s")
	b.ReportMetric(float64(b.N*len(keys))/out.Seconds(), "keys-out/s")
}

// Package retrytest gives the tests of the retry queues a real cache that can fail.
package retrytest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"invalidator/internal/cache"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
	"invalidator/mapping"
	"invalidator/retry"
)

// Cache is a Redis named "main". Retriers reach it through Link, as a user who
// may not touch keys that start with "x" until Allow is called.
type Cache struct {
	*servers.Redis
	Link *servers.Proxy
	Set  *cache.Set
	// Flag is the value for --redis.
	Flag string
	t    testing.TB
}

// NewCache starts a cache that ends with the test.
func NewCache(t testing.TB) *Cache {
	c := &Cache{Redis: serverstest.Redis(t), t: t}
	serverstest.Must(t, c.Client.Do(t.Context(), "ACL", "SETUSER", "worker", "on", ">secret", "+@all", "&*", "~[^x]*").Err())
	c.Link = serverstest.Proxy(t, c.Addr)
	c.Flag = "main=redis://worker:secret@" + c.Link.Addr
	var err error
	c.Set, err = cache.Open([]string{c.Flag}, zap.NewNop())
	serverstest.Must(t, err)
	t.Cleanup(c.Set.Close)
	Background(t, c.Set.Run)
	return c
}

// Allow lets retriers touch every key.
func (c *Cache) Allow() {
	serverstest.Must(c.t, c.Client.Do(c.t.Context(), "ACL", "SETUSER", "worker", "allkeys").Err())
}

// Retrier has a short delay.
func (c *Cache) Retrier(attempts int) *retry.Retrier {
	return retry.NewRetrier(c.Set, retry.Policy{Delay: 20 * time.Millisecond, Attempts: attempts}, zap.NewNop())
}

// Stale stores the keys, and returns a task that deletes them.
func (c *Cache) Stale(keys ...string) retry.Task {
	var pairs []string
	for _, key := range keys {
		pairs = append(pairs, key, "stale")
	}
	serverstest.Must(c.t, c.Client.MSet(c.t.Context(), pairs).Err())
	return Task(keys...)
}

// Holds counts those of the keys that exist.
func (c *Cache) Holds(keys ...string) int {
	n, err := c.Client.Exists(c.t.Context(), keys...).Result()
	serverstest.Must(c.t, err)
	return int(n)
}

// AwaitGone waits until none of the keys exists.
func (c *Cache) AwaitGone(keys ...string) {
	c.t.Helper()
	serverstest.Await(c.t, "the keys to go", func() bool { return c.Holds(keys...) == 0 })
}

// Task deletes keys from the cache "main", for a change a minute ago.
func Task(keys ...string) retry.Task {
	return retry.Task{
		Work:   mapping.Invalidation{Rule: "product", Cache: "main", Keys: mapping.KeysOf(keys...)},
		Origin: "binlog.000001:4", ChangedAt: time.Now().Add(-time.Minute).Truncate(time.Millisecond), LastError: "timeout",
	}
}

// Waiting puts a task's next attempt off for longer than any test runs.
func Waiting(task retry.Task) retry.Task {
	task.TriedAt, task.Due = time.Now(), time.Now().Add(5*time.Minute)
	return task
}

// Keys returns that many keys with a prefix.
func Keys(prefix string, count int) []string {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = fmt.Sprint(prefix, i)
	}
	return keys
}

// OddKeys are keys that text formats and size limits tend to harm.
func OddKeys() []string {
	return []string{"k\x00\xff\xfe", "k\"\\\n\x1b[2J", "k:é😀", strings.Repeat("k\xff", 1<<20)}
}

// Background runs a worker until the returned function is called or the test ends.
func Background(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := run(ctx); err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	stop = func() {
		cancel()
		wg.Wait()
	}
	t.Cleanup(stop)
	return stop
}

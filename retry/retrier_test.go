package retry_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"invalidator/mapping"
	"invalidator/retry"
	"invalidator/retry/retrytest"
)

// attempt starts one, and returns a function that waits for what is left.
func attempt(ctx context.Context, t *testing.T, r *retry.Retrier, tasks ...retry.Task) func() (settled int, left []retry.Task) {
	var wg sync.WaitGroup
	var mu sync.Mutex
	var settled int
	var left []retry.Task
	check(t, r.Start(ctx, &wg, tasks, func(tried, failed []retry.Task) {
		mu.Lock()
		defer mu.Unlock()
		settled, left = settled+len(tried), append(left, failed...)
	}))
	return func() (int, []retry.Task) {
		wg.Wait()
		return settled, left
	}
}

func TestAttemptDeletesTwiceAndUnlistsTags(t *testing.T) {
	t.Parallel()
	c := retrytest.NewCache(t)
	task := c.Stale("k", "member")
	task.Work.Keys = mapping.KeysOf("k")
	task.Work.Ops = []mapping.Op{{Form: mapping.Tag, Key: "tag"}, {Form: mapping.Incr, Key: "generation"}}
	check(t, c.Client.SAdd(t.Context(), "tag", "member").Err())
	check(t, c.Client.Set(t.Context(), "generation", 0, 0).Err())
	c.Stale("swept")
	sweep := retrytest.Task()
	sweep.Work.Sweeps = []mapping.Sweep{{Form: mapping.Unlink, Key: mapping.Literal("swept")}}

	if settled, left := attempt(t.Context(), t, c.Retrier(8), task, sweep)(); settled != 2 || len(left) != 0 {
		t.Fatalf("settled %d, and left %+v", settled, left)
	}
	if passes := c.Client.Get(t.Context(), "generation").Val(); passes != "2" || c.Holds("k", "member", "tag", "swept") != 0 {
		t.Errorf("%s passes left %q", passes, c.Client.Keys(t.Context(), "*").Val())
	}
}

func TestAttemptCutShortIsNotSettled(t *testing.T) {
	t.Parallel()
	c := retrytest.NewCache(t)
	ctx, cancel := context.WithCancel(t.Context())
	wait := attempt(ctx, t, retry.NewRetrier(c.Set, retry.Policy{Delay: time.Hour, Attempts: 8}, zap.NewNop()), c.Stale("k"))
	c.AwaitGone("k")
	cancel()
	if settled, _ := wait(); settled != 0 {
		t.Error("a task was settled before its second delete")
	}
}

func TestBackoffDoublesAndOnlyFailuresRemain(t *testing.T) {
	t.Parallel()
	c := retrytest.NewCache(t)
	task := c.Stale("good", "x-private")
	task.Work.Secret = true
	for _, want := range []time.Duration{2 * time.Second, 4 * time.Second, 8 * time.Second} {
		began := time.Now()
		_, left := attempt(t.Context(), t, c.Retrier(3), task, retrytest.Task("also good"))()
		if len(left) != 1 || !slices.Equal(slices.Collect(left[0].Work.Keys.All()), []string{"x-private"}) {
			t.Fatalf("left %+v", left)
		}
		task = left[0]
		if task.Due.Sub(began) < want*8/10 || time.Until(task.Due) > want*12/10 {
			t.Errorf("attempt %d is followed by a wait of %v, want about %v", task.Attempts, time.Until(task.Due), want)
		}
		if task.Dead != (task.Attempts == 3) || strings.Contains(task.LastError, "private") {
			t.Errorf("got %+v", task)
		}
	}
}

package cache

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"invalidator/mapping"
)

func (d deployment) testSweeps(t *testing.T) {
	ctx := t.Context()
	spared := []string{"u:lock:17", "invalidator:u:1", "h:2", "t:2"}
	fill(t, d.admin, slices.Concat(numbered("u:%d", 2000), spared, []string{"k:a", "gen:1", "plain"})...)
	must(t, d.admin.Set(ctx, "gen:2", "text", 0).Err())
	must(t, d.admin.HSet(ctx, "h:1", "f", 1, "g", 1).Err())
	must(t, d.admin.HSet(ctx, "big", append(numbered("%d", 3000), "name", "5")).Err())
	must(t, d.admin.SAdd(ctx, "t:1", "a").Err())
	next, nextOfOne := subscribe(t, d.admin, "evict"), subscribe(t, d.admin, "evict:7")

	work := sweeps(sweep(mapping.Publish, "evict", "u:#"), sweep(mapping.Publish, "evict:#", "m"),
		sweep(mapping.Unlink, "u:#", ""), sweep(mapping.Unlink, "*:u:#", ""), sweep(mapping.Unlink, "plain", ""),
		sweep(mapping.Field, "h:#", "f"), sweep(mapping.Field, "big", "#"), sweep(mapping.Tag, "t:#", "k:"), sweep(mapping.Incr, "gen:#", ""))
	work[0].Final, work[0].Keys = true, mapping.KeysOf(spared...)
	nextExact := subscribe(t, d.admin, "exact")
	work[0].Ops = []mapping.Op{{Form: mapping.Publish, Key: "exact", Arg: "e"}, {Form: mapping.Incr, Key: "gen:1"}}
	succeeds(t, d.Sweep(ctx, work))
	sameItems(t, "keys", keysOn(t, d.nodes...), append(spared, "gen:1", "gen:2", "h:1", "big")...)
	sameItems(t, "fields", append(d.admin.HKeys(ctx, "h:1").Val(), d.admin.HKeys(ctx, "big").Val()...), "g", "name")
	same(t, "counters", d.admin.Get(ctx, "gen:1").Val()+d.admin.Get(ctx, "gen:2").Val(), "2text")
	same(t, "messages", next()+nextOfOne()+nextExact(), "*me")
}

func (d deployment) testPreview(t *testing.T) {
	keys := numbered("u:%d", 1000)
	fill(t, d.admin, append(keys, "u:x")...)
	for _, limit := range []int{3, 5000} {
		var seen []string
		must(t, d.Preview(t.Context(), sweepOf("u:#")[0].Sweeps, func(key string) bool {
			seen = append(seen, key)
			return len(seen) < limit
		}))
		same(t, "keys listed", len(seen), min(limit, len(keys)))
	}
	same(t, "keys left", len(keysOn(t, d.nodes...)), len(keys)+1)
}

func TestSweepsThatWaitShareOnePass(t *testing.T) {
	t.Parallel()
	c, r := standalone(t)
	fill(t, r.Client, numbered("other:%d", 5000)...)
	succeeds(t, c.Sweep(t.Context(), sweepOf("none:#")))
	onePass := calls(t, r, "scan")

	fill(t, r.Client, "c:0:page:1", "c:9999:page:2", "c:10000:page:1")
	c.sweeps.running.Lock() // as a pass under way does
	var wg sync.WaitGroup
	for some := range slices.Chunk(numbered("c:%d:page:#", 10_000), 500) {
		var list []mapping.Sweep
		for _, key := range some {
			list = append(list, sweep(mapping.Unlink, key, ""))
		}
		wg.Go(func() {
			if failures := c.Sweep(t.Context(), sweeps(list...)); failures != nil {
				t.Error(failures[0].Err)
			}
		})
	}
	awaitCallers(t, c, 20)
	c.sweeps.running.Unlock()
	wg.Wait()
	sameItems(t, "keys", r.Client.Keys(t.Context(), "c:*").Val(), "c:10000:page:1")
	if scans := calls(t, r, "scan") - onePass; scans > onePass+1 {
		t.Errorf("took %d SCANs, and one pass takes %d", scans, onePass)
	}
}

func TestSweepOutlivesACallerThatLeaves(t *testing.T) {
	t.Parallel()
	c, r := standalone(t)
	fill(t, r.Client, "a:1")
	c.sweeps.running.Lock()
	ctx, leave := context.WithCancel(t.Context())
	left, stayed := make(chan []Failure), make(chan []Failure)
	go func() { left <- c.Sweep(ctx, sweepOf("b:#")) }()
	go func() { stayed <- c.Sweep(t.Context(), sweepOf("a:#")) }()
	awaitCallers(t, c, 2)
	leave()
	same(t, "cancelled", errors.Is(only(t, <-left).Err, context.Canceled), true)
	c.sweeps.running.Unlock()
	succeeds(t, <-stayed)
	sameItems(t, "keys", keysOn(t, r))
}

func awaitCallers(t *testing.T, c *Cache, n int) {
	eventually(t, "every call to wait", func() bool {
		c.sweeps.mu.Lock()
		defer c.sweeps.mu.Unlock()
		return c.sweeps.next != nil && c.sweeps.next.callers == n
	})
}

func TestScanStartsOverAfterARestart(t *testing.T) {
	t.Parallel()
	c, r := standalone(t)
	keys := numbered("u:%d", 5000)
	fill(t, r.Client, keys...)
	must(t, r.Client.Save(t.Context()).Err())
	steps := 0
	seen := map[string]bool{}
	must(t, c.scanAll(t.Context(), "*", func(_ sender, keys []string) {
		for _, key := range keys {
			seen[key] = true
		}
		if steps++; steps == 10 {
			r.Kill()
			must(t, r.Start())
			clear(seen) // the snapshot has undone their deletes
		}
	}))
	same(t, "keys seen since the restart", len(seen), len(keys))
}

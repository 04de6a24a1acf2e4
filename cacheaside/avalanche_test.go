package cacheaside_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"invalidator/cacheaside"
	"invalidator/internal/servers"
)

func TestKeysStoredAtOnceExpireSpreadOut(t *testing.T) {
	onEachTopology(t, func(s site) {
		const keys, sampleOneIn = 100_000, 20
		c := s.cache(cacheaside.Options{TTL: 100 * time.Hour})
		expiringInHour := map[int]int{}
		for batch := range slices.Chunk(s.keys(keys), 2000) {
			_, err := c.GetMany(s.Context(), batch, echo)
			s.must(err)
			pipe := s.redis.Pipeline()
			for _, key := range batch[:len(batch)/sampleOneIn] {
				pipe.PTTL(s.Context(), key)
			}
			ttls, err := pipe.Exec(s.Context())
			s.must(err)
			for _, ttl := range ttls {
				expiringInHour[int(ttl.(*redis.DurationCmd).Val().Hours())]++
			}
		}
		for hour := 90; hour < 100; hour++ {
			if share := float64(expiringInHour[hour]) * sampleOneIn / keys; share < 0.07 || share > 0.13 {
				s.Errorf("%.3f of the keys expire in hour %d, want a tenth", share, hour)
			}
		}
	})
}

func TestReadsGoOnWithoutRedis(t *testing.T) {
	for name, fail := range map[string]func(*servers.Proxy){"down": (*servers.Proxy).Cut, "hanging": (*servers.Proxy).Freeze} {
		t.Run(name, func(t *testing.T) {
			onEachTopology(t, func(s site) { readThroughOutage(s, fail) })
		})
	}
}

func readThroughOutage(s site, fail func(*servers.Proxy)) {
	const maxLoads, reads = 4, 40
	var redisFailures, running atomic.Int64
	link := s.network()
	c := s.cacheOn(s.client(link), cacheaside.Options{
		MaxLoads:     maxLoads,
		RedisTimeout: 200 * time.Millisecond,
		OnError:      func(error) { redisFailures.Add(1) },
	})
	cached := func() bool {
		_, _ = c.Get(s.Context(), s.key(-1), returning("cached"))
		return s.isCached(c, s.key(-1))
	}
	s.eventually("a hit", cached)
	link.each(fail)

	load := func(context.Context) ([]byte, error) {
		defer running.Add(-1)
		if n := running.Add(1); n > maxLoads {
			s.Errorf("%d loads at once", n)
		}
		time.Sleep(2 * time.Millisecond)
		return []byte("row"), nil
	}
	var readers sync.WaitGroup
	for _, key := range s.keys(reads) {
		readers.Go(func() { s.expect(c, key, load, "row") })
	}
	readers.Wait()

	before := redisFailures.Load()
	for range reads {
		s.expect(c, s.key(0), returning("row"), "row")
	}
	if tried := redisFailures.Load() - before; before == 0 || tried > reads/4 {
		s.Errorf("after %d failures, %d of %d reads still tried Redis", before, tried, reads)
	}

	link.each((*servers.Proxy).Restore)
	s.eventually("the breaker to close", cached)
}

// A server's request has no deadline, and is cancelled when its client gives up.
func TestBreakerOpensThoughEveryCallerGivesUpFirst(t *testing.T) {
	onEachTopology(t, func(s site) {
		link := s.network()
		c := s.cacheOn(s.client(link), cacheaside.Options{RedisTimeout: 200 * time.Millisecond})
		s.expect(c, s.key(1), returning("row"), "row")
		link.each((*servers.Proxy).Freeze)
		s.eventually("a read to go on without Redis", func() bool {
			caller, cancel := context.WithCancel(s.Context())
			defer cancel()
			time.AfterFunc(100*time.Millisecond, cancel)
			_, err := c.Get(caller, s.key(1), returning("row"))
			return err == nil
		})
	})
}

func TestLostShardLeavesTheOthersCached(t *testing.T) {
	t.Parallel()
	s := site{T: t, redis: cluster.Client, nodes: cluster.Nodes, prefix: "shard:"}
	link, keys, lost := s.network(), s.keys(30), cluster.Nodes[2].Addr
	c := s.cacheOn(s.client(link), cacheaside.Options{})
	_, err := c.GetMany(s.Context(), keys, echo)
	s.must(err)
	elsewhere := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		master, err := cluster.Client.MasterForKey(s.Context(), key)
		s.must(err)
		return master.Options().Addr == lost
	})
	link[lost].Cut()

	var readers sync.WaitGroup
	for _, key := range slices.Repeat(keys, 2) {
		readers.Go(func() { s.expect(c, key, returning(key), key) })
	}
	readers.Wait()
	found, err := c.GetMany(s.Context(), keys, func(context.Context, []string) (map[string][]byte, error) {
		return nil, errNotCached
	})
	if len(found) != len(elsewhere) || !errors.Is(err, errNotCached) {
		s.Errorf("%d hits, %v; want the %d on other shards", len(found), err, len(elsewhere))
	}
}

func TestFallbackIsServedOnlyWhereGiven(t *testing.T) {
	onEachTopology(t, func(s site) {
		covered, bare, down := s.key(1), s.key(2), errors.New("no database")
		fallback := []byte("fallback")
		c := s.cache(cacheaside.Options{
			MaxLoads: 1,
			MaxWait:  20 * time.Millisecond,
			Fallback: func(key string, _ error) ([]byte, bool) { return fallback, key == covered },
		})
		owned, _ := c.Get(s.Context(), covered, failing(down))
		clear(owned)
		s.expect(c, covered, failing(down), "fallback")
		s.expectError(c, bare, failing(down), down)

		busy := stalling(returning("busy"))
		wait := s.background(func() { s.expect(c, s.key(3), busy.load, "busy") })
		s.eventually("the only turn to be taken", busy.begun)
		s.expect(c, covered, returning("row"), "fallback")
		s.expectError(c, bare, returning("row"), cacheaside.ErrOverloaded)
		busy.release()
		wait()
		s.expectError(c, covered, failing(cacheaside.ErrNotFound), cacheaside.ErrNotFound)
	})
}

package cacheaside_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"invalidator/cacheaside"
)

func TestStalledReaderStoresNothingAfterDelete(t *testing.T) {
	onEachTopology(t, func(s site) {
		c, leased, plain := s.cache(cacheaside.Options{}), s.key(1), s.key(2)
		old := stalling(returning("old"))
		waitLeased := s.background(func() { s.expect(c, leased, old.load, "old") })
		waitPlain := s.background(func() {
			value, _ := old.load(s.Context())
			s.redis.Set(s.Context(), plain, value, time.Hour)
		})
		s.eventually("both loads", func() bool { return old.calls.Load() == 2 })
		s.unlink(leased)
		s.unlink(plain)
		old.release()
		waitLeased()
		waitPlain()

		if got := s.redis.Get(s.Context(), plain).Val(); got != "old" {
			s.Errorf("plain cache-aside holds %q, so the race did not happen", got)
		}
		s.expect(c, leased, returning("new"), "new")
	})
}

func TestReadAfterDeleteJoinsNoOlderLoad(t *testing.T) {
	onEachTopology(t, func(s site) {
		c, key := s.cache(cacheaside.Options{}), s.key(1)
		old := stalling(returning("old"))
		wait := s.background(func() { s.expect(c, key, old.load, "old") })
		s.eventually("the load", old.begun)
		s.unlink(key)
		s.expect(c, key, returning("new"), "new")
		old.release()
		wait()
		s.expect(c, key, returning("not loaded"), "new")
	})
}

// Writes come faster than loads, so this also shows that no reader starves.
func TestReadsNeverPredateTheLastDelete(t *testing.T) {
	onEachTopology(t, func(s site) {
		var row, deleted atomic.Int64
		key := s.key(1)
		load := func(context.Context) ([]byte, error) {
			version := row.Load()
			time.Sleep(5 * time.Millisecond)
			return strconv.AppendInt(nil, version, 10), nil
		}
		writing, stop := context.WithCancel(s.Context())
		defer stop()
		s.background(func() {
			for ; writing.Err() == nil; time.Sleep(time.Millisecond) {
				version := row.Add(1)
				if s.redis.Unlink(writing, key).Err() == nil {
					deleted.Store(version)
				}
			}
		})

		var readers sync.WaitGroup
		for range 4 {
			c := s.cache(cacheaside.Options{MaxWait: time.Hour})
			for range 4 {
				readers.Go(func() {
					for range 30 {
						floor := deleted.Load()
						value, err := c.Get(s.Context(), key, load)
						if got, _ := strconv.ParseInt(string(value), 10, 64); err != nil || got < floor {
							s.Errorf("read version %d, %v, after the delete for version %d", got, err, floor)
						}
					}
				})
			}
		}
		readers.Wait()
	})
}

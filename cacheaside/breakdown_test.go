package cacheaside_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"invalidator/cacheaside"
	"invalidator/cacheaside/entry"
	"invalidator/internal/servers"
)

func TestStampedeLoadsOnce(t *testing.T) {
	onEachTopology(t, func(s site) {
		const clients, readersEach = 8, 250
		var seen traffic
		var readers sync.WaitGroup
		row := stalling(returning("row"))
		for range clients {
			c := s.cacheOn(s.watchedClient(&seen), cacheaside.Options{})
			for range readersEach {
				readers.Go(func() { s.expect(c, s.key(1), row.load, "row") })
			}
		}
		s.eventually("every reader's miss", func() bool { return seen.gets.Load() >= clients*readersEach })
		row.release()
		readers.Wait()
		if n := row.calls.Load(); n != 1 {
			s.Errorf("%d loads, want 1", n)
		}
	})
}

func TestSlowLoadKeepsItsLease(t *testing.T) {
	onEachTopology(t, func(s site) {
		opts, attempt := cacheaside.Options{Lease: 500 * time.Millisecond}, 0
		holder, other := s.cache(opts), s.cache(opts)
		// A stalled machine can miss a renewal, but without renewals no attempt succeeds.
		s.eventually("a load to outlast its lease", func() bool {
			attempt++
			key, slow := s.key(attempt), stalling(returning("slow"))
			defer s.background(func() { s.expect(holder, key, slow.load, "slow") })()
			s.eventually("the load", slow.begun)
			time.AfterFunc(3*opts.Lease, slow.release)
			value, _ := other.Get(s.Context(), key, returning("second load"))
			return string(value) == "slow"
		})
	})
}

func TestDeadHoldersLeaseLapses(t *testing.T) {
	onEachTopology(t, func(s site) {
		opts, key, link := cacheaside.Options{Lease: 500 * time.Millisecond, RedisTimeout: time.Second}, s.key(1), s.network()
		holder, old := s.cacheOn(s.client(link), opts), stalling(returning("old"))
		wait := s.background(func() { s.expect(holder, key, old.load, "old") })
		s.eventually("the load", old.begun)
		link.each((*servers.Proxy).Cut)

		other := s.cache(cacheaside.Options{})
		s.expect(other, key, returning("new"), "new")
		link.each((*servers.Proxy).Restore)
		old.release()
		wait()
		s.expect(other, key, returning("not loaded"), "new")
	})
}

func TestWaitForAnotherLoadIsBounded(t *testing.T) {
	onEachTopology(t, func(s site) {
		opts, key := cacheaside.Options{MaxWait: 50 * time.Millisecond}, s.key(1)
		holder, stuck := s.cache(opts), stalling(returning("stuck"))
		wait := s.background(func() { s.expect(holder, key, stuck.load, "stuck") })
		s.eventually("the load", stuck.begun)
		s.expect(holder, key, returning("own"), "own")
		s.expect(s.cache(opts), key, returning("own"), "own")
		stuck.release()
		wait()
	})
}

func TestCancelledCallerFailsNoOther(t *testing.T) {
	onEachTopology(t, func(s site) {
		var seen traffic
		c := s.cacheOn(s.watchedClient(&seen), cacheaside.Options{})
		for i, want := range []string{"first", "second"} {
			key := s.key(i)
			caller, cancel := context.WithCancel(s.Context())
			first := stalling(returning("first"))
			if want == "second" {
				// This loader uses its caller's context in place of the one it is given.
				first.then = func(context.Context) ([]byte, error) { return nil, caller.Err() }
			}
			left := s.background(func() {
				if _, err := c.Get(caller, key, first.load); !errors.Is(err, context.Canceled) {
					s.Errorf("the cancelled Get returned %v", err)
				}
			})
			s.eventually("the load", first.begun)
			before := seen.gets.Load()
			served := s.background(func() { s.expect(c, key, returning("second"), want) })
			s.eventually("the second read", func() bool { return seen.gets.Load() > before })
			cancel()
			left()
			first.release()
			served()
		}
	})
}

func TestFailedLoadIsNotCachedAndStrandsNobody(t *testing.T) {
	onEachTopology(t, func(s site) {
		for message, load := range map[string]cacheaside.Loader{
			"no database":         failing(errors.New("no database")),
			"panicked: nil row":   func(context.Context) ([]byte, error) { panic("nil row") },
			"ended its goroutine": func(context.Context) ([]byte, error) { runtime.Goexit(); return nil, nil },
		} {
			var seen traffic
			// A waiter that had to sit out the lease would hang the test.
			opts, key := cacheaside.Options{Lease: time.Hour}, s.prefix+message
			holder, other := s.cacheOn(s.watchedClient(&seen), opts), s.cache(opts)
			bad := stalling(load)
			var readers sync.WaitGroup
			for range 3 {
				readers.Go(func() {
					// A late reader finds what the other process loaded.
					value, err := holder.Get(s.Context(), key, bad.load)
					if string(value) != "good" && (err == nil || !strings.Contains(err.Error(), message)) {
						s.Errorf("Get = %q, %v; want an error with %q", value, err, message)
					}
				})
			}
			s.eventually("the readers", func() bool { return bad.begun() && seen.gets.Load() >= 3 })
			readers.Go(func() { s.expect(other, key, returning("good"), "good") })
			bad.release()
			readers.Wait()
			s.expect(holder, key, bad.load, "good")
		}
	})
}

func TestLoadTimesOut(t *testing.T) {
	onEachTopology(t, func(s site) {
		c := s.cache(cacheaside.Options{LoadTimeout: 20 * time.Millisecond})
		deaf := func(context.Context) ([]byte, error) { <-s.Context().Done(); return nil, nil }
		s.expectError(c, s.key(1), deaf, context.DeadlineExceeded)
		if e := s.stored(s.key(1)); e.Kind != 0 {
			s.Errorf("the key holds an entry of kind %c", e.Kind)
		}
	})
}

// refreshEarly makes values due 360 ms into an hour's life.
var refreshEarly = cacheaside.Options{RefreshAhead: 0.9999}

func TestHotKeyIsRefreshedOnceBeforeItExpires(t *testing.T) {
	onEachTopology(t, func(s site) {
		a, b, key := s.cache(refreshEarly), s.cache(refreshEarly), s.key(1)
		s.expect(a, key, returning("old"), "old")
		fresh := stalling(returning("new"))
		read := func() {
			s.expect(a, key, fresh.load, "old")
			s.expect(b, key, fresh.load, "old")
		}
		s.eventually("the refresh", func() bool { read(); return fresh.begun() })
		for range 20 {
			read()
		}
		if e := s.stored(key); e.Kind != entry.Value || string(e.Payload) != "old" {
			s.Errorf("during the refresh the key holds %+v", e)
		}
		fresh.release()
		s.eventually("the new value", func() bool { return string(s.stored(key).Payload) == "new" })
		if n := fresh.calls.Load(); n != 1 {
			s.Errorf("%d refreshes, want 1", n)
		}
	})
}

func TestDeleteRevokesRefresh(t *testing.T) {
	onEachTopology(t, func(s site) {
		var seen traffic
		c, key := s.cacheOn(s.watchedClient(&seen), refreshEarly), s.key(1)
		s.expect(c, key, returning("old"), "old")
		stale := stalling(returning("stale"))
		s.eventually("the refresh", func() bool { s.expect(c, key, stale.load, "old"); return stale.begun() })
		s.unlink(key)
		s.expect(s.cache(cacheaside.Options{}), key, returning("new"), "new")

		before := seen.trips.Load()
		stale.release()
		s.eventually("the attempt to store", func() bool { return seen.trips.Load() > before })
		s.expect(c, key, returning("not loaded"), "new")
	})
}

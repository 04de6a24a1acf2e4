package cacheaside_test

import (
	"context"
	"errors"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"invalidator/cacheaside"
	"invalidator/cacheaside/entry"
)

// withAndWithoutLeases runs test on a key that can be leased, and on one that
// holds another type and so is read as in an outage.
func withAndWithoutLeases(t *testing.T, test func(s site, key string)) {
	for name, leased := range map[string]bool{"leased": true, "bypassed": false} {
		t.Run(name, func(t *testing.T) {
			onEachTopology(t, func(s site) {
				if !leased {
					s.must(s.redis.HSet(s.Context(), s.key(0), "field", "").Err())
				}
				test(s, s.key(0))
			})
		})
	}
}

// queued reports whether the load that [site.queue] began for key waits for a turn.
func queued(key string) bool {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, strconv.Quote(key)) && strings.Contains(stack, "semaphore.(*Weighted).Acquire") {
			return true
		}
	}
	return false
}

// queue starts a read of key, and returns once its load is waiting for a turn.
func (s site) queue(ctx context.Context, c *cacheaside.Cache, key string, load cacheaside.Loader, want error) (wait func()) {
	wait = s.background(func() {
		pprof.SetGoroutineLabels(pprof.WithLabels(ctx, pprof.Labels("key", key)))
		if _, err := c.Get(ctx, key, load); !errors.Is(err, want) {
			s.Errorf("the queued Get returned %v, want %v", err, want)
		}
	})
	s.eventually("the load to queue", func() bool { return queued(key) })
	return wait
}

func TestLoadThatNobodyAwaitsLeavesTheQueue(t *testing.T) {
	withAndWithoutLeases(t, func(s site, key string) {
		c, busy := s.cache(cacheaside.Options{MaxLoads: 1}), stalling(returning("busy"))
		served := s.background(func() { s.expect(c, s.key(1), busy.load, "busy") })
		s.eventually("the only turn to be taken", busy.begun)

		var loads atomic.Int64
		caller, cancel := context.WithCancel(s.Context())
		left := s.queue(caller, c, key, counting(&loads, returning("unwanted")), context.Canceled)
		cancel()
		left()
		s.eventually("an empty queue", func() bool { return !queued(key) && s.stored(key).Kind != entry.Lease })
		busy.release()
		s.expect(c, key, returning("row"), "row")
		served()
		if loads.Load() != 0 {
			s.Error("the load ran for nobody")
		}
	})
}

func TestLoaderMayAwaitALoadThatIsQueuedBehindIt(t *testing.T) {
	withAndWithoutLeases(t, func(s site, key string) {
		c := s.cache(cacheaside.Options{MaxLoads: 1})
		outer := stalling(func(ctx context.Context) ([]byte, error) { return c.Get(ctx, key, returning("inner")) })
		served := s.background(func() { s.expect(c, s.key(1), outer.load, "inner") })
		s.eventually("the only turn to be taken", outer.begun)
		alsoServed := s.queue(s.Context(), c, key, returning("inner"), nil)
		outer.release()
		served()
		alsoServed()
	})
}

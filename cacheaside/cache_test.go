package cacheaside_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"invalidator/cacheaside"
	"invalidator/cacheaside/entry"
)

func TestHitsCostOneRoundTripToEachServer(t *testing.T) {
	onEachTopology(t, func(s site) {
		var seen traffic
		c, keys := s.cacheOn(s.watchedClient(&seen), cacheaside.Options{}), s.keys(100)
		_, err := c.GetMany(s.Context(), keys, echo)
		s.must(err)

		seen.trips.Store(0)
		s.expect(c, keys[0], nil, keys[0])
		if trips := seen.trips.Swap(0); trips != 1 {
			s.Errorf("a hit took %d round trips", trips)
		}
		values, err := c.GetMany(s.Context(), keys, nil)
		if trips := seen.trips.Load(); err != nil || len(values) != len(keys) || trips != int64(len(s.nodes)) {
			s.Errorf("%d hits took %d round trips, %v", len(values), trips, err)
		}
	})
}

func TestGetManyLoadsOnlyWhatIsMissing(t *testing.T) {
	onEachTopology(t, func(s site) {
		typed, keys := cacheaside.JSON[int](s.cache(cacheaside.Options{})), s.keys(3)
		s.expect(typed.Cache, keys[0], returning("10"), "10")
		var asked []string
		for range 2 {
			got, err := typed.GetMany(s.Context(), append(keys, keys[1]), func(_ context.Context, missing []string) (map[string]int, error) {
				asked = append(asked, missing...)
				return map[string]int{keys[1]: 11, "unasked": 1}, nil
			})
			if want := map[string]int{keys[0]: 10, keys[1]: 11}; err != nil || !maps.Equal(got, want) {
				s.Errorf("GetMany = %v, %v; want %v", got, err, want)
			}
		}
		if slices.Sort(asked); !slices.Equal(asked, keys[1:]) {
			s.Errorf("loaded %q, want %q", asked, keys[1:])
		}

		got, err := typed.GetMany(s.Context(), s.keys(4), func(context.Context, []string) (map[string]int, error) {
			return nil, errNotCached
		})
		if len(got) != 2 || !errors.Is(err, errNotCached) {
			s.Errorf("with one key failing, GetMany = %v, %v", got, err)
		}
	})
}

func TestAnyBytesComeBack(t *testing.T) {
	onEachTopology(t, func(s site) {
		c := s.cache(cacheaside.Options{})
		for i, value := range []string{"", "\x00\xff", string(entry.Entry{Kind: entry.Lease}.Encode())} {
			key := s.key(i) + "\xff\x00 {"
			s.expect(c, key, returning(value), value)
			s.expect(c, key, failing(errNotCached), value)
		}
	})
}

func TestForeignStringIsReplacedAndOtherTypesAreLeftAlone(t *testing.T) {
	onEachTopology(t, func(s site) {
		c, text, hash := s.cache(cacheaside.Options{}), s.key(1), s.key(2)
		s.must(s.redis.Set(s.Context(), text, "foreign", 0).Err())
		s.must(s.redis.HSet(s.Context(), hash, "field", "kept").Err())
		s.expect(c, text, returning("row"), "row")
		for range 10 {
			s.expect(c, hash, returning("row"), "row")
		}
		s.expect(c, text, failing(errNotCached), "row")
		if got := s.redis.HGet(s.Context(), hash, "field").Val(); got != "kept" {
			s.Errorf("the hash holds %q", got)
		}
	})
}

func TestLoaderMayReadThroughTheCache(t *testing.T) {
	onEachTopology(t, func(s site) {
		c := s.cache(cacheaside.Options{MaxLoads: 1})
		s.expect(c, s.key(1), func(ctx context.Context) ([]byte, error) {
			return c.Get(ctx, s.key(2), returning("inner"))
		}, "inner")
	})
}

func TestCloseEndsLoadsAndGivesUpTheirLeases(t *testing.T) {
	onEachTopology(t, func(s site) {
		c, stuck := s.cache(s.localOptions()), stalling(nil)
		wait := s.background(func() { s.expectError(c, s.key(1), stuck.load, cacheaside.ErrClosed) })
		s.eventually("the load", stuck.begun)
		c.Close()
		wait()
		if e := s.stored(s.key(1)); e.Kind != 0 {
			s.Errorf("the key holds an entry of kind %c", e.Kind)
		}
		s.expectError(c, s.key(2), returning("row"), cacheaside.ErrClosed)
	})
}

func TestCloseGivesUpALeaseThatWasBeingTaken(t *testing.T) {
	onEachTopology(t, func(s site) {
		reply := stalling(returning(""))
		seen := traffic{afterScripts: func() { _, _ = reply.load(s.Context()) }}
		c := s.cacheOn(s.watchedClient(&seen), cacheaside.Options{})
		refused := s.background(func() { s.expectError(c, s.key(1), stalling(nil).load, cacheaside.ErrClosed) })
		s.eventually("the lease", reply.begun)
		closed := s.background(c.Close)
		refused()
		// Time for a Close that does not wait for the reply to show it.
		time.AfterFunc(50*time.Millisecond, reply.release)
		closed()
		if e := s.stored(s.key(1)); e.Kind != 0 {
			s.Errorf("the key holds an entry of kind %c", e.Kind)
		}
	})
}

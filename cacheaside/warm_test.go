package cacheaside_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"invalidator/cacheaside"
)

func listing(keys ...string) func(context.Context) ([]string, error) {
	return func(context.Context) ([]string, error) { return keys, nil }
}

func TestWarmFillsMissingKeysNoFasterThanItsRate(t *testing.T) {
	onEachTopology(t, func(s site) {
		c, keys := s.cache(cacheaside.Options{}), s.keys(200)
		s.expect(c, keys[0], returning("kept"), "kept")
		start := time.Now()
		s.must(c.Warm(s.Context(), cacheaside.Warming{Keys: listing(keys...), Load: echo, Rate: 500}))
		// The first 50 go at once.
		if took := time.Since(start); took < 300*time.Millisecond {
			s.Errorf("200 keys at 500 a second took %v", took)
		}
		s.expect(c, keys[0], failing(errNotCached), "kept")
		for _, key := range keys[1:] {
			s.expect(c, key, failing(errNotCached), key)
		}
	})
}

func TestWarmStoresNoStaleRow(t *testing.T) {
	onEachTopology(t, func(s site) {
		c, keys := s.cache(cacheaside.Options{}), s.keys(2)
		s.must(c.Warm(s.Context(), cacheaside.Warming{
			Keys: listing(keys...),
			Load: func(ctx context.Context, loading []string) (map[string][]byte, error) {
				defer s.redis.Unlink(ctx, keys[0])
				return echo(ctx, loading)
			},
		}))
		s.expect(c, keys[0], returning("new"), "new")
		s.expect(c, keys[1], failing(errNotCached), keys[1])
	})
}

func TestScheduledWarmOutlivesErrorsRefillsAndRefreshes(t *testing.T) {
	onEachTopology(t, func(s site) {
		var reported, loads atomic.Int64
		opts, key := refreshEarly, s.key(1)
		opts.OnError = func(error) { reported.Add(1) }
		c := s.cache(opts)
		ctx, stop := context.WithCancel(s.Context())
		defer stop()
		s.background(func() {
			err := c.Warm(ctx, cacheaside.Warming{
				Keys:  listing(key),
				Every: 10 * time.Millisecond,
				Load: func(ctx context.Context, keys []string) (map[string][]byte, error) {
					if loads.Add(1) == 1 {
						return nil, errors.New("no database")
					}
					return echo(ctx, keys)
				},
			})
			if !errors.Is(err, context.Canceled) {
				s.Errorf("Warm returned %v", err)
			}
		})
		filled := func() bool { return string(s.stored(key).Payload) == key }
		s.eventually("the fill", filled)
		s.unlink(key)
		s.eventually("the refill", filled)
		before := loads.Load()
		s.eventually("a refresh", func() bool { return loads.Load() > before })
		if reported.Load() != 1 {
			s.Errorf("%d errors reported, want 1", reported.Load())
		}
	})
}

func TestHottestKeysFeedWarm(t *testing.T) {
	onEachTopology(t, func(s site) {
		c, keys := s.cache(s.localOptions()), s.keys(20)
		reads := slices.Concat(keys, slices.Repeat(keys[7:8], 4000), slices.Repeat(keys[3:4], 1000))
		_, err := c.GetMany(s.Context(), reads, echo)
		s.must(err)
		hottest := c.Hottest(2)
		if want := []string{keys[7], keys[3]}; !slices.Equal(hottest, want) {
			s.Fatalf("Hottest = %q, want %q", hottest, want)
		}
		s.unlink(keys[7])
		s.must(c.Warm(s.Context(), cacheaside.Warming{Keys: listing(hottest...), Load: echo}))
		if got := string(s.stored(keys[7]).Payload); got != keys[7] {
			s.Errorf("after Warm the hottest key holds %q", got)
		}
	})
}

package cacheaside_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"invalidator/cacheaside"
	"invalidator/cacheaside/bloom"
)

func TestMissingRowIsLoadedOnceAndFoundAfterItsInsert(t *testing.T) {
	onEachTopology(t, func(s site) {
		var loads atomic.Int64
		c, key := s.cache(cacheaside.Options{}), s.key(1)
		missing := counting(&loads, failing(fmt.Errorf("product 1: %w", cacheaside.ErrNotFound)))
		for range 3 {
			s.expectError(c, key, missing, cacheaside.ErrNotFound)
		}
		if ttl := s.redis.PTTL(s.Context(), key).Val(); loads.Load() != 1 || ttl <= 0 || ttl > 30*time.Second {
			s.Errorf("%d loads, cached for %v; want 1, briefly", loads.Load(), ttl)
		}
		s.unlink(key)
		s.expect(c, key, returning("row"), "row")
	})
}

func TestFilterKeepsAbsentRowsFromTheLoader(t *testing.T) {
	onEachTopology(t, func(s site) {
		const rows, absent = 2000, 10_000
		filter, keys := bloom.Filter{Name: s.prefix, Capacity: rows}, s.keys(rows+absent)
		c := s.cache(cacheaside.Options{Filter: func(key string) (name, value string) {
			if !strings.HasPrefix(key, s.prefix) {
				return "", ""
			}
			return filter.Name, key
		}})
		build, err := filter.BeginBuild(s.Context(), s.redis)
		s.must(err)
		s.must(build.Add(s.Context(), keys[:rows]))
		s.expect(c, s.key(-1), returning("half built"), "half built")
		s.must(build.Enforce(s.Context(), time.Hour))

		found, err := c.GetMany(s.Context(), keys[:rows], echo)
		if err != nil || len(found) != rows {
			s.Errorf("found %d of %d rows, %v", len(found), rows, err)
		}
		var reached []string
		_, err = c.GetMany(s.Context(), keys[rows:], func(_ context.Context, keys []string) (map[string][]byte, error) {
			reached = append(reached, keys...)
			return nil, nil
		})
		if err != nil || len(reached) > absent/100 {
			s.Errorf("%d of %d absent rows reached the loader, %v", len(reached), absent, err)
		}
		s.expect(c, "uncovered:"+s.prefix, returning("row"), "row")

		// A refusal is not cached, so it ends with the filter's Add or its loss.
		refused := slices.DeleteFunc(keys[rows:], func(key string) bool { return slices.Contains(reached, key) })
		inserted, other := refused[0], refused[1]
		s.expectError(c, inserted, returning("row"), cacheaside.ErrNotFound)
		s.expectError(c, other, returning("row"), cacheaside.ErrNotFound)
		s.must(filter.Add(s.Context(), s.redis, []string{inserted}))
		s.expect(c, inserted, returning("row"), "row")
		s.unlink(bloom.Key(filter.Name))
		s.expect(c, other, returning("row"), "row")
	})
}

func TestPanicInFilterReachesItsCallerAlone(t *testing.T) {
	onEachTopology(t, func(s site) {
		c := s.cache(cacheaside.Options{Filter: func(string) (name, value string) { panic("bad key") }})
		defer func() {
			if cause := recover(); cause != "bad key" {
				s.Errorf("recovered %v", cause)
			}
		}()
		_, _ = c.Get(s.Context(), s.key(1), returning("row"))
	})
}

package cacheaside_test

import (
	"testing"
	"time"

	"invalidator/cacheaside"
	"invalidator/internal/servers"
)

// keepLocally leaves value in the in-process tier and not in Redis.
func (s site) keepLocally(c *cacheaside.Cache, key, value string) {
	s.Helper()
	s.eventually("the in-process tier", func() bool {
		s.unlink(key)
		_, _ = c.Get(s.Context(), key, returning(value))
		s.unlink(key)
		return s.isCached(c, key)
	})
}

func (s site) localOptions() cacheaside.Options {
	return cacheaside.Options{LocalChannel: s.prefix, LocalTTL: time.Hour}
}

func (s site) publish(message string) {
	s.Helper()
	s.must(s.redis.Publish(s.Context(), s.prefix, message).Err())
}

func TestMessagesEvictTheLocalTier(t *testing.T) {
	onEachTopology(t, func(s site) {
		c, first, second := s.cache(s.localOptions()), s.prefix+"*", s.key(2)
		s.keepLocally(c, first, "first")
		s.keepLocally(c, second, "second")
		value, _ := c.Get(s.Context(), second, nil)
		clear(value)

		s.publish(first)
		s.eventually("the eviction of one key", func() bool { return !s.isCached(c, first) })
		s.expect(c, second, returning("not loaded"), "second")
		s.publish("*")
		s.eventually("the eviction of all", func() bool { return !s.isCached(c, second) })
	})
}

func TestLocalTierKeepsNoAnswerThatAnEvictionOvertook(t *testing.T) {
	onEachTopology(t, func(s site) {
		c, key, witness := s.cache(s.localOptions()), s.key(1), s.key(2)
		s.keepLocally(c, witness, "witness")
		old := stalling(returning("old"))
		wait := s.background(func() { s.expect(c, key, old.load, "old") })
		s.eventually("the load", old.begun)
		s.publish(key)
		s.publish(witness)
		s.eventually("delivery", func() bool { return !s.isCached(c, witness) })
		old.release()
		wait()
		s.unlink(key)
		s.expect(c, key, returning("new"), "new")
	})
}

func TestLocalTierEmptiesWhenItsLinkDrops(t *testing.T) {
	for name, fail := range map[string]func(*servers.Proxy){"cut": (*servers.Proxy).Cut, "silent": (*servers.Proxy).Freeze} {
		t.Run(name, func(t *testing.T) {
			onEachTopology(t, func(s site) {
				link, opts := s.network(), s.localOptions()
				opts.RedisTimeout = 200 * time.Millisecond
				c := s.cacheOn(s.client(link), opts)
				s.keepLocally(c, s.key(1), "old")
				link.each(fail)
				s.eventually("the tier to lapse", func() bool { return !s.isCached(c, s.key(1)) })

				// The eviction is lost with the connection that would have carried it.
				link.each((*servers.Proxy).Cut)
				link.each((*servers.Proxy).Restore)
				s.keepLocally(c, s.key(2), "other")
				s.expect(c, s.key(1), returning("new"), "new")
			})
		})
	}
}

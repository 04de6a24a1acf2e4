package cache

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	healthyProbeEvery = time.Second
	downProbeEvery    = 200 * time.Millisecond
)

// Health is what is known of a cache. One that was never tried counts as up.
type Health struct {
	// Down says that every shard is unreachable or refuses writes.
	Down bool
	// Degraded says that some shards are, but not all.
	Degraded bool
	// Recoveries counts each return of the cache or of a shard. One follows
	// every Failure that is Unreachable.
	Recoveries  uint64
	RecoveredAt time.Time
}

func (h Health) whole() bool { return !h.Down && !h.Degraded }

// Health does no I/O.
func (c *Cache) Health() Health {
	h := *c.recoveries.Load()
	if l := c.layout.Load(); l != nil {
		down := 0
		for _, n := range l.masters {
			if n.down() != nil {
				down++
			}
		}
		h.Down = down == len(l.masters)
		h.Degraded = down > 0 && !h.Down
	}
	return h
}

func (c *Cache) recovered(fields ...zap.Field) {
	for {
		old := c.recoveries.Load()
		if c.recoveries.CompareAndSwap(old, &Health{Recoveries: old.Recoveries + 1, RecoveredAt: time.Now()}) {
			c.log.Info("Redis is back", fields...)
			return
		}
	}
}

// probe looks at the layout and at each master in the background, each by
// itself, so that a frozen server hides no other's return.
func (c *Cache) probe() {
	l := c.layout.Load()
	if l == nil || !l.fixed {
		c.rediscover()
	}
	if l != nil {
		for _, n := range l.masters {
			n.prober.start(c, n.probe)
		}
	}
}

func (c *Cache) rediscover() {
	c.finder.start(c, func(ctx context.Context) { _, _ = c.discover(ctx) }) // Health shows the outcome
}

// chore is a background task that runs once at a time, with a rest in between.
type chore struct {
	running sync.Mutex
	began   time.Time
}

func (ch *chore) start(c *Cache, task func(context.Context)) {
	if !ch.running.TryLock() {
		return
	}
	if time.Since(ch.began) < downProbeEvery/2 {
		ch.running.Unlock()
		return
	}
	ch.began = time.Now()
	c.spawn(func() {
		defer ch.running.Unlock()
		task(c.life)
	})
}

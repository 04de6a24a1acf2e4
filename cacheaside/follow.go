package cacheaside

import (
	"context"
	"maps"
	"slices"
	"time"

	"invalidator/cacheaside/entry"
)

const (
	firstPoll   = 2 * time.Millisecond
	slowestPoll = 50 * time.Millisecond
)

// follow returns a flight for each leased key: the load itself if this process
// holds the lease, and otherwise one poll for all the reads that wait on it.
func (c *Cache) follow(caller context.Context, seen outcomes) flights {
	joined := make(flights, len(seen))
	watched := map[string]entry.Token{}
	for key, o := range seen {
		f, isNew := c.leases.join(leaseID{key, o.entry.Token}, nil)
		joined[key] = f
		if isNew {
			watched[key] = o.entry.Token
		}
	}
	if len(watched) > 0 {
		c.tasks.start(caller, func(ctx context.Context) { c.poll(ctx, watched) })
	}
	return joined
}

// poll lands each key's flight when its lease has gone. It gives up after
// MaxWait, as the read that started it does.
func (c *Cache) poll(ctx context.Context, watched map[string]entry.Token) {
	end := time.Now().Add(c.opts.MaxWait)
	for pause := firstPoll; len(watched) > 0; pause = min(2*pause, slowestPoll) {
		sleep(ctx, pause)
		last := ctx.Err() != nil || time.Now().After(end)
		keys := slices.Collect(maps.Keys(watched))
		for i, o := range c.link.getMany(ctx, keys) {
			id := leaseID{keys[i], watched[keys[i]]}
			if last || o.state != leased || o.entry.Token != id.token {
				c.leases.land(id, o)
				delete(watched, id.key)
			}
		}
	}
}

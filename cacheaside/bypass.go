package cacheaside

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// bypassFlights holds the loads that have no lease. Nothing would tell them of
// a delete, so their results are not stored, and a read joins only one that has
// yet to start. Reads of a hot key thus gather behind its running load and
// share the next.
type bypassFlights struct {
	mu      sync.Mutex
	queued  flights
	running flights
}

// join returns a queued flight for each key. The caller must run the new ones,
// which have t for their ticket, and should let the flights ahead of them land first.
func (b *bypassFlights) join(keys []string, t *ticket) (joined, created, ahead flights) {
	joined, created, ahead = flights{}, flights{}, flights{}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range keys {
		if b.queued[key] == nil {
			b.queued[key] = newFlight(t)
			created[key] = b.queued[key]
			if f := b.running[key]; f != nil {
				ahead[key] = f
			}
		}
		joined[key] = b.queued[key]
	}
	return joined, created, ahead
}

// start closes queued flights to further reads.
func (b *bypassFlights) start(own flights) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, f := range own {
		delete(b.queued, key)
		b.running[key] = f
	}
}

func (b *bypassFlights) land(key string, f *flight, o outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running[key] == f {
		delete(b.running, key)
	}
	f.land(o)
}

// bypass loads keys without Redis.
func (c *Cache) bypass(caller context.Context, keys []string, load BatchLoader) flights {
	if len(keys) == 0 {
		return nil
	}
	place := newTicket()
	joined, own, ahead := c.bypasses.join(keys, place)
	if len(own) == 0 {
		return joined
	}
	c.tasks.start(caller, func(ctx context.Context) {
		patience, cancel := context.WithTimeout(ctx, c.opts.MaxWait)
		defer cancel()
		_ = c.await(patience, ahead, outcomes{})

		var values map[string][]byte
		endTurn, err := c.takeTurn(ctx, place)
		c.bypasses.start(own)
		if err == nil {
			values, err = c.runLoader(ctx, slices.Collect(maps.Keys(own)), load, endTurn)
		}
		for key, f := range own {
			if err != nil {
				c.bypasses.land(key, f, failure(caller, err, unavailable))
			} else {
				c.bypasses.land(key, f, outcome{state: uncached, entry: answer(values, key)})
			}
		}
	})
	return joined
}

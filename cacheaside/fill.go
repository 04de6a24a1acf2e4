package cacheaside

import (
	"context"
	"sync"

	"invalidator/cacheaside/entry"
)

// leaseID names one lease on one key.
type leaseID struct {
	key   string
	token entry.Token
}

// leaseFlights holds this process's flight for each lease that it is taking,
// holding or waiting on.
//
// Flights are found by lease, not by key, because of this order:
//
//	first read:  loads the old row
//	writer:      commits; the key is deleted
//	second read: begins, and would join the first
//
// A read joins only the lease that it has just seen in Redis, which proves that
// no delete has come since that load began.
type leaseFlights struct {
	mu      sync.Mutex
	flights map[leaseID]*flight
}

// join returns the lease's flight. If it is new, it has t for its ticket, and the
// caller must land it.
func (l *leaseFlights) join(id leaseID, t *ticket) (f *flight, isNew bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f, ok := l.flights[id]; ok {
		return f, false
	}
	f = newFlight(t)
	l.flights[id] = f
	return f, true
}

func (l *leaseFlights) land(id leaseID, o outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flights[id].land(o)
	delete(l.flights, id)
}

// fill tries to lease absent keys, and loads and stores those that it gets. The
// flight of any other lands with what the key held instead.
func (c *Cache) fill(caller context.Context, keys []string, load BatchLoader) flights {
	started := make(flights, len(keys))
	if len(keys) == 0 {
		return started
	}
	lookups, place := c.lookups(keys), newTicket()
	lease := entry.Entry{Kind: entry.Lease, Token: newToken()}
	for _, key := range keys {
		started[key], _ = c.leases.join(leaseID{key, lease.Token}, place)
	}
	land := func(key string, o outcome) { c.leases.land(leaseID{key, lease.Token}, o) }

	c.tasks.start(caller, func(ctx context.Context) {
		passed, refused := c.sift(ctx, lookups)
		for _, key := range refused {
			land(key, outcome{state: uncached, entry: entry.Entry{Kind: entry.NotFound}})
		}

		var held []string
		for i, o := range c.acquire(ctx, passed, lease) {
			if o.state == leased && o.entry.Token == lease.Token {
				held = append(held, passed[i])
			} else {
				land(passed[i], o)
			}
		}
		if len(held) == 0 {
			return
		}

		values, err := c.loadLeased(ctx, held, lease, place, load)
		if err != nil {
			c.release(ctx, held, lease)
			for _, key := range held {
				land(key, failure(caller, err, absent))
			}
			return
		}
		for i, o := range c.store(ctx, held, lease, values) {
			land(held[i], o)
		}
	})
	return started
}

// loadLeased keeps the lease alive through the wait for a turn and the load.
func (c *Cache) loadLeased(ctx context.Context, keys []string, lease entry.Entry, place *ticket, load BatchLoader) (map[string][]byte, error) {
	defer c.watchdog(ctx, keys, lease)()
	endTurn, err := c.takeTurn(ctx, place)
	if err != nil {
		return nil, err
	}
	return c.runLoader(ctx, keys, load, endTurn)
}

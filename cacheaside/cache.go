// Package cacheaside reads through Redis to a source of truth, in a way that
// makes deleting a key all that an invalidation needs.
//
// A miss takes a lease, held in the key itself, and stores its result only if
// the lease is still there. That closes the race which no delayed delete can:
//
//	reader: misses, takes the lease, loads the old row
//	writer: commits; the key is deleted, and the lease with it
//	reader: tries to store the old row, however late, and is refused
//
// The lease also makes one reader load a key for all processes. Missing rows
// are cached briefly, expiry is spread out, hot keys are refreshed before they
// expire, and reads go on, at a limited concurrency, while Redis is down.
// [Options] adds a Bloom filter, a fallback and an in-process tier.
package cacheaside

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"invalidator/cacheaside/entry"
)

var (
	// ErrNotFound is what a loader returns, wrapped or not, when the source has
	// nothing for the key, and what Get then returns.
	ErrNotFound = errors.New("cacheaside: not found")
	// ErrOverloaded means that a load waited MaxWait for a turn under MaxLoads
	// and was not run.
	ErrOverloaded = errors.New("cacheaside: too many loads at once")
	// ErrClosed is returned by a Cache after Close.
	ErrClosed = errors.New("cacheaside: closed")
)

// Loader reads one key's value from the source.
//
// Other readers share the call, so it runs on a goroutine of its own, and its
// context has the caller's values but not its cancellation. A refresh calls it
// after Get has returned. It must read afresh, never through a transaction that
// began before the call. A panic becomes an error.
type Loader func(ctx context.Context) ([]byte, error)

// BatchLoader reads several keys' values from the source, and leaves out the
// keys that have none. Everything said of [Loader] holds for it too. One read
// may call it more than once, concurrently, with different keys.
type BatchLoader func(ctx context.Context, keys []string) (map[string][]byte, error)

func (load Loader) batch(ctx context.Context, keys []string) (map[string][]byte, error) {
	value, err := load(ctx)
	return map[string][]byte{keys[0]: value}, err
}

// Cache is a read-through cache in Redis. It is safe for concurrent use.
type Cache struct {
	opts       Options
	link       *link
	local      *localTier // nil without Options.LocalChannel
	popularity *popularity
	tasks      *tasks
	turns      *semaphore.Weighted

	leases     leaseFlights
	bypasses   bypassFlights
	refreshing sync.Map // keys with a refresh under way in this process
}

// New returns a Cache on a standalone, Sentinel or cluster client, which should
// read from masters only, without client-side caching, and already have its
// hooks. New does not wait for Redis, and the Cache never closes the client.
func New(client redis.UniversalClient, opts Options) *Cache {
	opts = opts.withDefaults()
	c := &Cache{
		opts:       opts,
		link:       newLink(client, opts),
		popularity: newPopularity(),
		tasks:      newTasks(),
		turns:      semaphore.NewWeighted(int64(opts.MaxLoads)),
		leases:     leaseFlights{flights: map[leaseID]*flight{}},
		bypasses:   bypassFlights{queued: flights{}, running: flights{}},
	}
	if opts.LocalChannel != "" {
		c.local = newLocalTier(opts)
		c.tasks.start(context.Background(), c.listen)
	}
	return c
}

// Close cancels the loads under way, gives up their leases, ends the in-process
// tier, and waits for all of that, loaders included.
func (c *Cache) Close() {
	c.tasks.close()
}

// Get returns the value of key, calling load if it is not cached. The caller
// owns the slice. A Get that begins after key was deleted never receives the
// result of a load that began before the delete.
//
// The error is [ErrNotFound], [ErrOverloaded], [ErrClosed], the context's or the
// loader's. A failure of Redis is never returned: the value is loaded instead.
func (c *Cache) Get(ctx context.Context, key string, load Loader) ([]byte, error) {
	if err := c.admit(ctx); err != nil {
		return nil, err
	}
	if o, ok := c.local.get(key); ok {
		return c.deliver(key, o)
	}
	version := c.local.version(key)
	o := c.link.get(ctx, key)
	switch {
	case o.dueBy(time.Now()):
		c.refreshInBackground(ctx, outcomes{key: o}, load.batch)
	case !o.settled():
		found := outcomes{key: o}
		if err := c.settle(ctx, found, load.batch); err != nil {
			return nil, err
		}
		o = found[key]
	}
	c.local.put(key, o, version)
	return c.deliver(key, o)
}

// GetMany is [Cache.Get] for several keys. Hits cost one round trip in all, and
// the keys that this call must load go to the loader together. Keys that are not
// found are left out of the result. If some keys fail, it returns the error of
// the first along with the values of the rest.
func (c *Cache) GetMany(ctx context.Context, keys []string, load BatchLoader) (map[string][]byte, error) {
	if err := c.admit(ctx); err != nil {
		return nil, err
	}
	found := make(outcomes, len(keys))
	remote := make([]string, 0, len(keys))
	versions := make([]uint64, 0, len(keys))
	for _, key := range keys {
		if o, ok := c.local.get(key); ok {
			found[key] = o
			continue
		}
		remote = append(remote, key)
		versions = append(versions, c.local.version(key))
	}
	for i, o := range c.link.getMany(ctx, remote) {
		found[remote[i]] = o
	}
	c.refreshInBackground(ctx, found.dueBy(time.Now()), load)
	if err := c.settle(ctx, found, load); err != nil {
		return nil, err
	}
	for i, key := range remote {
		c.local.put(key, found[key], versions[i])
	}

	values := make(map[string][]byte, len(found))
	var firstErr error
	for _, key := range keys {
		value, err := c.deliver(key, found[key])
		if err == nil {
			values[key] = value
		} else if firstErr == nil && !errors.Is(err, ErrNotFound) {
			firstErr = err
		}
	}
	return values, firstErr
}

func (c *Cache) admit(ctx context.Context) error {
	if c.tasks.closed() {
		return ErrClosed
	}
	return ctx.Err()
}

// deliver turns a settled outcome into what the caller receives.
func (c *Cache) deliver(key string, o outcome) ([]byte, error) {
	if o.state == failed {
		if c.opts.Fallback != nil {
			if value, ok := c.opts.Fallback(key, o.err); ok {
				return bytes.Clone(value), nil
			}
		}
		return nil, o.err
	}
	if o.entry.Kind == entry.NotFound {
		return nil, ErrNotFound
	}
	c.popularity.sample(key)
	return o.entry.Payload, nil
}

package cacheaside

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/redis/go-redis/v9"

	"invalidator/cacheaside/entry"
)

// The scripts go by EVAL, not EVALSHA: they are short, off the path of a hit,
// and a pipeline cannot recover from NOSCRIPT halfway.
const (
	acquireScript = `
local stored = redis.call('GET', KEYS[1])
if stored and #stored >= 29 and stored:find('^\255CA\1[vnl]') then return stored end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return ARGV[1]`

	// The others act only while the key begins with the stamp in ARGV[1].
	ifStamped     = `if redis.call('GETRANGE', KEYS[1], 0, 20) ~= ARGV[1] then return 0 end `
	storeScript   = ifStamped + `redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) return 1`
	renewScript   = ifStamped + `return redis.call('PEXPIRE', KEYS[1], ARGV[2])`
	releaseScript = ifStamped + `return redis.call('UNLINK', KEYS[1])`
	claimScript   = ifStamped + `redis.call('SETRANGE', KEYS[1], 0, ARGV[2]) return 1`
)

func newToken() (token entry.Token) {
	_, _ = rand.Read(token[:]) // documented never to fail
	return token
}

// sentOnce is a command that go-redis must not send again. Were an acquire
// repeated, its first copy could arrive after a delete and restore the lease.
type sentOnce struct{ *redis.Cmd }

// NoRetry implements [redis.Cmder].
func (sentOnce) NoRetry() bool { return true }

// acquire puts lease in each key that holds no entry, and returns what each
// holds afterwards. Close waits for the reply, so as to give the leases up.
func (c *Cache) acquire(ctx context.Context, keys []string, lease entry.Entry) []outcome {
	encoded := lease.Encode()
	replies := c.link.each(context.WithoutCancel(ctx), keys, func(ctx context.Context, pipe redis.Pipeliner, i int) *redis.Cmd {
		cmd := redis.NewCmd(ctx, "eval", acquireScript, 1, keys[i], encoded, c.opts.Lease.Milliseconds())
		cmd.SetFirstKeyPos(3)
		_ = pipe.Process(ctx, sentOnce{cmd}) // only queues
		return cmd
	})
	return observeAll(replies)
}

// watchdog keeps held, a lease or the claim of a refresh, alive on keys until
// stop is called. A renewal that fails is harmless: at worst the store is
// refused.
func (c *Cache) watchdog(ctx context.Context, keys []string, held entry.Entry) (stop func()) {
	renew := func(ctx context.Context, pipe redis.Pipeliner, i int) *redis.Cmd {
		if held.Kind == entry.Lease {
			return pipe.Eval(ctx, renewScript, keys[i:i+1], held.Stamp(), c.opts.Lease.Milliseconds())
		}
		return pipe.Eval(ctx, claimScript, keys[i:i+1], held.Stamp(), c.claimHeader(held))
	}
	running, stop := context.WithCancel(ctx)
	c.tasks.spawn(func() {
		for sleep(running, c.opts.Lease/3) {
			c.link.each(ctx, keys, renew)
		}
	})
	return stop
}

// release lets the next reader load at once. It runs during Close too.
func (c *Cache) release(ctx context.Context, keys []string, lease entry.Entry) {
	c.link.each(context.WithoutCancel(ctx), keys, func(ctx context.Context, pipe redis.Pipeliner, i int) *redis.Cmd {
		return pipe.Eval(ctx, releaseScript, keys[i:i+1], lease.Stamp())
	})
}

// store writes each key's answer if the key still has held's stamp. A refused
// answer is still good for the reads that waited, which began before the delete.
func (c *Cache) store(ctx context.Context, keys []string, held entry.Entry, values map[string][]byte) []outcome {
	answers := make([]entry.Entry, len(keys))
	ttls := make([]time.Duration, len(keys))
	encoded := make([][]byte, len(keys))
	for i, key := range keys {
		answers[i], ttls[i] = c.dated(answer(values, key))
		encoded[i] = answers[i].Encode()
	}
	replies := c.link.each(context.WithoutCancel(ctx), keys, func(ctx context.Context, pipe redis.Pipeliner, i int) *redis.Cmd {
		return pipe.Eval(ctx, storeScript, keys[i:i+1], held.Stamp(), encoded[i], ttls[i].Milliseconds())
	})
	results := make([]outcome, len(keys))
	for i, reply := range replies {
		results[i] = outcome{state: uncached, entry: answers[i]}
		if succeeded(reply) {
			results[i].state = cached
		}
	}
	return results
}

// dated gives an answer its lifetime, and a token of its own so that a renewal
// that arrives late finds nothing to act on.
func (c *Cache) dated(e entry.Entry) (entry.Entry, time.Duration) {
	ttl, early := c.opts.jittered(c.opts.TTL), c.opts.RefreshAhead
	if e.Kind == entry.NotFound {
		ttl, early = c.opts.jittered(c.opts.NotFoundTTL), 0
	}
	e.Token = newToken()
	e.FreshUntil = time.Now().Add(ttl - time.Duration(float64(ttl)*early))
	return e, ttl
}

func succeeded(reply *redis.Cmd) bool {
	ok, err := reply.Bool()
	return err == nil && ok
}

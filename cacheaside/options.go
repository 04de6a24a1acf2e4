package cacheaside

import (
	"math/rand/v2"
	"time"
)

// Options configures a [Cache]. Every field is optional. Zero selects the
// default, and so does a negative number unless the field says otherwise.
type Options struct {
	// TTL is the longest that a value stays in Redis. The default is an hour.
	TTL time.Duration
	// NotFoundTTL is the longest that [ErrNotFound] stays cached. The default
	// is 30 seconds, or TTL if that is shorter.
	NotFoundTTL time.Duration
	// Jitter is the largest share by which each key's TTL is shortened, at
	// random. The default is 0.1; a negative number turns it off.
	Jitter float64
	// RefreshAhead is the last share of a value's life, in which a read also
	// reloads it in the background. The default is 0.2; a negative number turns
	// it off.
	RefreshAhead float64

	// Lease is how long a key stays reserved for a loader whose process has
	// died. A live one keeps renewing it. The default is 3 seconds.
	Lease time.Duration
	// MaxWait bounds the wait for other readers' loads, after which a read
	// loads for itself and caches nothing. It also bounds the wait for a turn
	// under MaxLoads. The default is 10 seconds, or twice Lease if that is longer.
	MaxWait time.Duration
	// MaxLoads is the number of loader calls that may run at once, not counting
	// those that another loader is waiting for. The default is 64.
	MaxLoads int
	// LoadTimeout is the deadline of a loader's context. When it passes, the
	// load has failed, whether or not the loader returns. The default is 30
	// seconds.
	LoadTimeout time.Duration

	// RedisTimeout is how long Redis may take to answer before a read goes on
	// without it, however long the client's own timeouts. A wait for a connection
	// can add as much again. The default is a second.
	RedisTimeout time.Duration
	// Fallback may supply a value for a key whose load failed or was refused
	// with [ErrOverloaded]. The value is never cached. If ok is false the read
	// returns cause.
	Fallback func(key string, cause error) (value []byte, ok bool)
	// OnError is told of the failures that no read returns: those of Redis, of
	// refreshes and of scheduled warming. It is called from many goroutines and
	// must not block.
	OnError func(error)

	// Filter names the Bloom filter that covers a key, and the value to look up
	// in it, spelled exactly as the daemon's rule renders it. An empty name
	// means that none does. It is consulted on misses only.
	Filter func(key string) (name, value string)

	// LocalChannel turns on the in-process tier. It is the channel on which the
	// daemon publishes the keys that it deletes.
	LocalChannel string
	// LocalBytes bounds the in-process tier's memory. The default is 64 MiB.
	LocalBytes int
	// LocalTTL is the longest that the in-process tier keeps an answer. The
	// default is a minute.
	LocalTTL time.Duration
}

func (o Options) withDefaults() Options {
	o.TTL = positiveOr(o.TTL, time.Hour)
	o.NotFoundTTL = positiveOr(o.NotFoundTTL, min(o.TTL, 30*time.Second))
	o.Jitter = shareOr(o.Jitter, 0.1)
	o.RefreshAhead = shareOr(o.RefreshAhead, 0.2)
	o.Lease = max(time.Millisecond, positiveOr(o.Lease, 3*time.Second))
	o.MaxWait = positiveOr(o.MaxWait, max(10*time.Second, 2*o.Lease))
	o.MaxLoads = positiveOr(o.MaxLoads, 64)
	o.LoadTimeout = positiveOr(o.LoadTimeout, 30*time.Second)
	o.RedisTimeout = positiveOr(o.RedisTimeout, time.Second)
	o.LocalBytes = positiveOr(o.LocalBytes, 64<<20)
	o.LocalTTL = positiveOr(o.LocalTTL, time.Minute)
	if o.OnError == nil {
		o.OnError = func(error) {}
	}
	return o
}

// jittered shortens ttl at random, to no less than the millisecond that Redis
// accepts.
func (o Options) jittered(ttl time.Duration) time.Duration {
	return max(time.Millisecond, ttl-time.Duration(float64(ttl)*o.Jitter*rand.Float64()))
}

func positiveOr[T int | time.Duration](value, otherwise T) T {
	if value > 0 {
		return value
	}
	return otherwise
}

func shareOr(share, otherwise float64) float64 {
	switch {
	case share < 0:
		return 0
	case share > 0:
		return min(share, 1)
	}
	return otherwise
}

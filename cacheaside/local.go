package cacheaside

import (
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	localStripes = 4096
	// localOverhead approximates the bytes that an item takes beyond its key
	// and payload.
	localOverhead = 200
)

// localTier keeps answers in the process. A nil tier keeps nothing.
//
// A read notes the key's version before it asks Redis, and its answer is kept
// only if that has not moved, because of this order:
//
//	read:     gets the old value from Redis
//	daemon:   deletes the key and publishes it
//	listener: evicts the key, which is not here yet
//	read:     would keep the old value
type localTier struct {
	items *otter.Cache[string, outcome]
	seed  maphash.Seed
	born  time.Time
	// trustedUntil is the age up to which the tier may be used. Only answered
	// pings extend it, so the tier lapses by itself if its listener is cut off,
	// behind or paused.
	trustedUntil atomic.Int64

	mu       sync.Mutex // makes put's check and write one step against evictions
	versions [localStripes]atomic.Uint64
}

func newLocalTier(opts Options) *localTier {
	return &localTier{
		seed: maphash.MakeSeed(),
		born: time.Now(),
		items: otter.Must(&otter.Options[string, outcome]{
			MaximumWeight: uint64(opts.LocalBytes),
			Weigher: func(key string, o outcome) uint32 {
				return uint32(min(len(key)+len(o.entry.Payload)+localOverhead, math.MaxInt32))
			},
			// Leaving at FreshUntil sends a hot key's reads to Redis in time to
			// refresh it.
			ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[string, outcome]) time.Duration {
				return max(1, min(opts.LocalTTL, time.Until(e.Value.entry.FreshUntil)))
			}),
		}),
	}
}

func (t *localTier) get(key string) (outcome, bool) {
	if t == nil || !t.trusted() {
		return outcome{}, false
	}
	o, ok := t.items.GetIfPresent(key)
	return o.clone(), ok
}

func (t *localTier) version(key string) uint64 {
	if t == nil {
		return 0
	}
	return t.stripe(key).Load()
}

// put keeps an answer that was in Redis, unless key may have been evicted since
// version was read.
func (t *localTier) put(key string, o outcome, version uint64) {
	if t == nil || o.state != cached || !time.Now().Before(o.entry.FreshUntil) {
		return
	}
	o = o.clone()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.trusted() && t.version(key) == version {
		t.items.Set(key, o)
	}
}

func (t *localTier) evict(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stripe(key).Add(1)
	t.items.Invalidate(key)
}

// reset empties the tier and leaves it trusted up to the given age. Reads go to
// Redis meanwhile.
func (t *localTier) reset(trustedUntil time.Duration) {
	t.trustUntil(0)
	t.mu.Lock()
	for i := range t.versions {
		t.versions[i].Add(1)
	}
	t.mu.Unlock()
	t.items.InvalidateAll()
	t.trustUntil(trustedUntil)
}

func (t *localTier) trustUntil(age time.Duration) {
	t.trustedUntil.Store(int64(age))
}

func (t *localTier) trusted() bool {
	return int64(t.age()) < t.trustedUntil.Load()
}

func (t *localTier) age() time.Duration {
	return time.Since(t.born)
}

func (t *localTier) stripe(key string) *atomic.Uint64 {
	return &t.versions[maphash.String(t.seed, key)%localStripes]
}

package cacheaside

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/maypok86/otter/v2"
)

const (
	sampleOneIn = 16
	countedKeys = 10_000
	// Halving all counts after this many samples lets old favourites fade.
	samplesPerHalving = 10 * countedKeys
)

// popularity counts a sample of the reads of the most read keys.
type popularity struct {
	counts  *otter.Cache[string, *atomic.Int64]
	samples atomic.Uint64
}

func newPopularity() *popularity {
	return &popularity{counts: otter.Must(&otter.Options[string, *atomic.Int64]{MaximumSize: countedKeys})}
}

func (p *popularity) sample(key string) {
	if rand.IntN(sampleOneIn) != 0 {
		return
	}
	count, ok := p.counts.GetIfPresent(key)
	if !ok {
		count, _ = p.counts.SetIfAbsent(key, new(atomic.Int64))
	}
	count.Add(1)
	if p.samples.Add(1)%samplesPerHalving == 0 {
		for count := range p.counts.Values() {
			count.Store(count.Load() / 2)
		}
	}
}

// Hottest returns up to n of the keys whose values this Cache has served most,
// hottest first. It goes by a sample of one read in 16, over about 10,000 keys,
// and recent reads count for more.
func (c *Cache) Hottest(n int) []string {
	counts := map[string]int64{}
	for key, count := range c.popularity.counts.All() {
		counts[key] = count.Load()
	}
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	return keys[:max(0, min(n, len(keys)))]
}

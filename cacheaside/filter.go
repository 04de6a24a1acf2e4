package cacheaside

import (
	"context"

	"invalidator/cacheaside/bloom"
)

// lookup is some keys and, in the same order, their values in one Bloom filter.
type lookup struct{ keys, values []string }

// lookups groups keys by the name of their filter, which is empty for those that
// have none. It belongs on the reader's goroutine, where a panic in
// Options.Filter can be recovered.
func (c *Cache) lookups(keys []string) map[string]lookup {
	if c.opts.Filter == nil {
		return map[string]lookup{"": {keys: keys}}
	}
	byFilter := map[string]lookup{}
	for _, key := range keys {
		name, value := c.opts.Filter(key)
		l := byFilter[name]
		byFilter[name] = lookup{append(l.keys, key), append(l.values, value)}
	}
	return byFilter
}

// sift separates the keys that may exist from those that a Bloom filter rules
// out. A filter that cannot be asked rules out nothing.
func (c *Cache) sift(ctx context.Context, byFilter map[string]lookup) (passed, refused []string) {
	for name, l := range byFilter {
		if name == "" {
			passed = append(passed, l.keys...)
			continue
		}
		passes, err := call(ctx, c.link, bloom.Key(name), func(ctx context.Context) ([]bool, error) {
			return bloom.MayContain(ctx, c.link.client, name, l.values)
		})
		for i, key := range l.keys {
			if err != nil || passes[i] {
				passed = append(passed, key)
			} else {
				refused = append(refused, key)
			}
		}
	}
	return passed, refused
}

package cacheaside

import (
	"context"

	"invalidator/cacheaside/bloom"
)

// sift separates the keys that may exist from those that a Bloom filter rules
// out. A filter that cannot be asked rules out nothing.
func (c *Cache) sift(ctx context.Context, keys []string) (passed, refused []string) {
	if c.opts.Filter == nil {
		return keys, nil
	}
	keysOf, valuesOf := map[string][]string{}, map[string][]string{}
	for _, key := range keys {
		name, value := c.opts.Filter(key)
		if name == "" {
			passed = append(passed, key)
			continue
		}
		keysOf[name] = append(keysOf[name], key)
		valuesOf[name] = append(valuesOf[name], value)
	}
	for name, values := range valuesOf {
		passes, err := call(ctx, c.link, bloom.Key(name), func(ctx context.Context) ([]bool, error) {
			return bloom.MayContain(ctx, c.link.client, name, values)
		})
		for i, key := range keysOf[name] {
			if err != nil || passes[i] {
				passed = append(passed, key)
			} else {
				refused = append(refused, key)
			}
		}
	}
	return passed, refused
}

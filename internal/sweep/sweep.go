// Package sweep previews and runs the deletes that an operator asks for.
package sweep

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"invalidator/internal/cache"
	"invalidator/internal/wait"
	"invalidator/mapping"
)

// mostSamples is how many keys a preview shows for one rule.
const mostSamples = 10

// Preview is what one rule's sweep would reach. It holds no key of a secret rule.
type Preview struct {
	Rule     string   `json:"rule"`
	Commands []string `json:"commands"`
	// Count is the keys that match now, in all caches. A hash or a tag counts once.
	Count   int      `json:"count"`
	Samples []string `json:"samples"`
}

// Look previews each invalidation, in one pass over each cache.
func Look(ctx context.Context, caches *cache.Set, invs []mapping.Invalidation, progress func(found int)) ([]Preview, error) {
	previews, total := make([]Preview, len(invs)), 0
	for i, inv := range invs {
		previews[i] = Preview{Rule: inv.Rule, Commands: slices.Collect(inv.Commands()), Samples: []string{}}
	}
	found := func(i int, key string) {
		p := &previews[i]
		if shown := mapping.Printable(key); !invs[i].Secret && len(p.Samples) < mostSamples && !slices.Contains(p.Samples, shown) {
			p.Samples = append(p.Samples, shown)
		}
		p.Count++
		total++
		progress(total)
	}
	for _, one := range caches.All() {
		var sweeps []mapping.Sweep
		var owners []int
		for i, inv := range invs {
			if inv.Cache != "" && inv.Cache != one.Name() {
				continue
			}
			sweeps, owners = append(sweeps, inv.Sweeps...), append(owners, slices.Repeat([]int{i}, len(inv.Sweeps))...)
			if err := findConstants(ctx, one, inv, func(key string) { found(i, key) }); err != nil {
				return nil, err
			}
		}
		lastKey := map[int]string{} // two patterns of a rule may match one key
		err := Scan(ctx, one, sweeps, func(sweep int, key string) {
			if i := owners[sweep]; lastKey[i] != key {
				lastKey[i] = key
				found(i, key)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return previews, nil
}

// findConstants finds the keys that have no wildcard.
func findConstants(ctx context.Context, one *cache.Cache, inv mapping.Invalidation, found func(key string)) error {
	keys := slices.Collect(inv.Keys.All())
	for _, op := range inv.Ops {
		if op.Form != mapping.Publish {
			keys = append(keys, op.Key)
		}
	}
	client, err := one.Client(ctx)
	if err != nil {
		return err
	}
	replies := make([]*redis.IntCmd, len(keys))
	pipe := client.Pipeline()
	for i, key := range keys {
		replies[i] = pipe.Exists(ctx, key)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("cache %s: %w", one.Name(), cache.Presentable(err, inv.Secret))
	}
	for i, key := range keys {
		if replies[i].Val() > 0 {
			found(key)
		}
	}
	return nil
}

// Scan calls found, never concurrently, for each key and each of the sweeps that reaches it.
func Scan(ctx context.Context, one *cache.Cache, sweeps []mapping.Sweep, found func(sweep int, key string)) error {
	patterns := make([]mapping.Pattern, len(sweeps))
	for i, sweep := range sweeps {
		patterns[i] = sweep.Key
	}
	index := mapping.NewPatternIndex(patterns)
	return one.Preview(ctx, sweeps, func(key string) bool {
		for i := range index.Matches(key) {
			if sweeps[i].Form != mapping.Publish {
				found(i, key)
			}
		}
		return true
	})
}

// Twice runs the invalidations on every cache, and again after the delay. It
// returns nil only if all of that succeeded.
func Twice(ctx context.Context, caches *cache.Set, invs []mapping.Invalidation, delay time.Duration) error {
	invs = slices.Clone(invs)
	if err := Once(ctx, caches, invs); err != nil {
		return err
	}
	if !wait.For(ctx, delay) {
		return ctx.Err()
	}
	for i := range invs {
		invs[i].Final = true
	}
	return Once(ctx, caches, invs)
}

// Once runs the invalidations on every cache, and returns the first failure.
func Once(ctx context.Context, caches *cache.Set, invs []mapping.Invalidation) error {
	var failures []cache.Failure
	for _, one := range caches.All() {
		failures = append(failures, one.Do(ctx, invs)...)
	}
	if len(failures) > 0 {
		return fmt.Errorf("rule %s: %w", failures[0].Work.Rule, failures[0].Err)
	}
	return nil
}

package check

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"invalidator/internal/cache"
)

// checkCaches returns the caches that answer.
func (c *checker) checkCaches(ctx context.Context) (reachable []*cache.Cache) {
	if c.Caches == nil {
		return nil
	}
	for _, one := range c.Caches.All() {
		if c.failed("redis", one.Check(ctx)) {
			continue
		}
		c.ok("redis", "cache %s takes deletes from this user", one.Name())
		reachable = append(reachable, one)
		masters, err := describeMasters(ctx, one)
		if err != nil {
			c.add(Warning, "redis", "allow the user INFO", "cache %s: its memory settings cannot be read: %v", one.Name(), err)
		}
		c.checkMemory(one.Name(), masters)
	}
	return reachable
}

// info is a reply to INFO, by section and field.
type info map[string]map[string]string

func describeMasters(ctx context.Context, one *cache.Cache) (masters []info, err error) {
	client, err := one.Client(ctx)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	describe := func(ctx context.Context, master *redis.Client) error {
		reply, err := master.InfoMap(ctx).Result()
		mu.Lock()
		defer mu.Unlock()
		masters = append(masters, reply)
		return err
	}
	switch client := client.(type) {
	case *redis.ClusterClient:
		err = client.ForEachMaster(ctx, describe)
	case *redis.Client:
		err = describe(ctx, client)
	}
	return masters, err
}

// checkMemory tells of each fault once, however many masters have it.
func (c *checker) checkMemory(name string, masters []info) {
	const policyFix = "set maxmemory-policy to allkeys-lru or allkeys-lfu, and keep what must not be evicted in another Redis"
	var unlimited bool
	var wrongPolicy string
	for _, master := range masters {
		unlimited = unlimited || master["Memory"]["maxmemory"] == "0"
		policy := master["Memory"]["maxmemory_policy"]
		if policy == "noeviction" || strings.HasPrefix(policy, "volatile-") && master.mostlyPermanent() {
			wrongPolicy = policy
		}
	}
	if unlimited {
		c.add(Warning, "redis", "set maxmemory to about three quarters of the machine's memory",
			"cache %s has no memory limit (maxmemory 0), so it grows until the system kills it", name)
	}
	if wrongPolicy != "" {
		c.add(Warning, "redis", policyFix,
			"cache %s has the eviction policy %s, under which it cannot evict its keys and refuses writes when full", name, wrongPolicy)
	}
}

// mostlyPermanent reports whether most keys have no TTL, which a volatile policy needs.
func (i info) mostlyPermanent() bool {
	var keys, expiring int
	for _, database := range i["Keyspace"] {
		var k, e int
		if _, err := fmt.Sscanf(database, "keys=%d,expires=%d", &k, &e); err == nil {
			keys, expiring = keys+k, expiring+e
		}
	}
	return keys > 2*expiring
}

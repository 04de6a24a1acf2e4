package cache

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"

	"invalidator/internal/refusal"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

// migration moves one slot step by step.
type migration struct {
	t        *testing.T
	slot     int
	from, to *servers.Redis
}

func (m migration) set(on *servers.Redis, state string, other *servers.Redis) {
	must(m.t, on.Client.Do(m.t.Context(), "cluster", "setslot", m.slot, state, other.Client.ClusterMyID(m.t.Context()).Val()).Err())
}

func (m migration) begin() {
	m.set(m.to, "importing", m.from)
	m.set(m.from, "migrating", m.to)
}

func (m migration) move(count int) {
	args := []any{"migrate", "127.0.0.1", m.to.Addr[len("127.0.0.1:"):], "", 0, 10_000, "keys"}
	for _, key := range m.from.Client.ClusterGetKeysInSlot(m.t.Context(), m.slot, count).Val() {
		args = append(args, key)
	}
	must(m.t, m.from.Client.Do(m.t.Context(), args...).Err())
}

func (m migration) finish() {
	m.move(1 << 20)
	m.set(m.to, "node", m.to)
	m.set(m.from, "node", m.to)
}

func TestSlotMigration(t *testing.T) {
	t.Parallel()
	cluster := serverstest.Cluster(t, 3, 0)
	c, ctx := open(t, cluster.URL(), cluster.Nodes...), t.Context()
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		key := make([]byte, random.IntN(8))
		for i := range key {
			key[i] = "{}a\xff"[random.IntN(4)]
		}
		same(t, "slot of "+string(key), slotOf(string(key)), int(cluster.Nodes[0].Client.ClusterKeySlot(ctx, string(key)).Val()))
	}

	// seesAll moves keys in the middle of a scan of their source, which is far
	// longer than that of their target.
	keys := numbered(ownKey("%d", 0)[len(ownPrefix):], 20_000)
	seesAll := func(from *servers.Redis, disturb func()) {
		var once sync.Once
		var seen sync.Map
		must(t, c.scanAll(ctx, "*", func(_ sender, page []string) {
			for _, key := range page {
				seen.Store(key, true)
			}
			if len(page) > 100 {
				once.Do(disturb)
			}
		}))
		for _, key := range keys {
			if _, found := seen.Load(key); !found {
				t.Fatalf("missed %s as it left %s", key, from.Addr)
			}
		}
	}
	fill(t, cluster.Client, keys...)
	away := migration{t, 0, cluster.Nodes[0], cluster.Nodes[1]}
	away.begin()
	seesAll(away.from, func() { away.move(10_000) })

	shards, err := c.Shards(ctx, "n")
	must(t, err)
	same(t, "shards while a marker's slot is open", len(shards), 3)
	must(t, c.Mark(ctx, "n", shards[0], []byte("m")))
	succeeds(t, c.Apply(ctx, unlink(keys[:1500]...)))
	keys = keys[1500:]
	same(t, "keys after deletes on both sides, and the marker", len(keysOn(t, cluster.Nodes...)), len(keys)+1)

	away.finish()
	succeeds(t, c.Apply(ctx, unlink(keys[:10]...)))
	keys = keys[10:]
	same(t, "marker after the move", string(shardsByAddr(t, c)[away.from.Addr].Marker), "m")

	onward := migration{t, 0, cluster.Nodes[1], cluster.Nodes[2]}
	seesAll(onward.from, func() { onward.begin(); onward.finish() })
	same(t, "health", c.Health(), Health{})
}

func shardsByAddr(t *testing.T, c *Cache) map[string]Shard {
	shards, err := c.Shards(t.Context(), "n")
	must(t, err)
	byAddr := map[string]Shard{}
	for _, shard := range shards {
		byAddr[shard.node.addr] = shard
	}
	return byAddr
}

func TestKilledMaster(t *testing.T) {
	t.Parallel()
	cluster := serverstest.Cluster(t, 3, 1, "--cluster-require-full-coverage", "no", "--cluster-replica-no-failover", "yes")
	set, ctx := openSet(t, cluster.URL(), cluster.Nodes...), t.Context()
	c, dead, heir := set.All()[0], cluster.Nodes[0], cluster.Nodes[3]
	run(t, set)
	keys := numbered("k:%d", 3000)
	fill(t, cluster.Client, append(keys, numbered("s:%d", 300)...)...)
	must(t, c.Mark(ctx, "n", shardsByAddr(t, c)[dead.Addr], []byte("m")))
	held := keysOn(t, dead)
	eventually(t, "the replica", func() bool { return len(keysOn(t, heir)) == len(held) })
	dead.Kill() // it is also the one address that the cache was given

	lost := only(t, c.Apply(ctx, unlink(keys...)))
	unswept := only(t, c.Sweep(ctx, sweepOf("s:#")))
	same(t, "unreachable", lost.Unreachable && unswept.Unreachable, true)
	sameItems(t, "failed keys", slices.Collect(lost.Work.Keys.All()), slices.DeleteFunc(held, func(key string) bool { return key[0] != 'k' })...)
	sameItems(t, "keys on the other masters", keysOn(t, cluster.Nodes[1:3]...))
	same(t, "health", c.Health(), Health{Degraded: true})
	same(t, "shards", len(shardsByAddr(t, c)), 2)

	must(t, heir.Client.ConfigSet(ctx, "cluster-replica-no-failover", "no").Err())
	eventually(t, "the failover", func() bool { h := c.Health(); return h.whole() && h.Recoveries > 0 })
	eventually(t, "the retry", func() bool { return c.Do(ctx, invs{lost.Work, unswept.Work}) == nil })
	same(t, "keys on the new master", len(keysOn(t, heir)), 1)
	promoted := shardsByAddr(t, c)[heir.Addr]
	same(t, "restored, with the marker", promoted.Restored && string(promoted.Marker) == "m", true)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := serverstest.Sentinel(t)
	for url, fix := range map[string]string{"redis://" + sentinel.Addr: "add ?master_name=", sentinel.URL() + "x": "knows no master"} {
		set, err := Open([]string{url}, zap.NewNop())
		must(t, err)
		if err := set.All()[0].Check(t.Context()); !refusal.Is(err) || !strings.Contains(err.Error(), fix) {
			t.Errorf("%s: got %v, want a refusal with %q", url, err, fix)
		}
		set.Close()
	}

	set, ctx := openSet(t, sentinel.URL(), sentinel.Master, sentinel.Replica), t.Context()
	c := set.All()[0]
	run(t, set)
	fill(t, sentinel.Master.Client, "a", "s:1")
	before := shardOf(t, c)
	must(t, c.Mark(ctx, "n", before, []byte("m")))
	eventually(t, "the replica", func() bool { return len(keysOn(t, sentinel.Replica)) == 3 })

	must(t, sentinel.Failover()) // the old master still takes writes
	eventually(t, "the new master", func() bool { return shardOf(t, c).node.addr == sentinel.Master.Addr })
	after := shardOf(t, c)
	if after.ID == before.ID || !after.Restored || string(after.Marker) != "m" {
		t.Fatalf("after a failover: %+v", after)
	}
	succeeds(t, c.Do(ctx, append(unlink("a"), sweepOf("s:#")...)))
	sameItems(t, "keys", keysOn(t, sentinel.Master), "invalidator:marker:n")
	client, err := c.Client(ctx)
	must(t, err)
	same(t, "keys that Client sees", client.Exists(ctx, "a", "invalidator:marker:n").Val(), 1)
}

package cache

import (
	"errors"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"invalidator/integration/rig"
	"invalidator/internal/servers/serverstest"
)

func (d deployment) testMarkers(t *testing.T) {
	const name = "a{b}"
	shards, err := d.Shards(t.Context(), name)
	must(t, err)
	same(t, "shards", len(shards), len(d.nodes))
	for _, shard := range shards {
		same(t, "no marker, and nothing restored", shard.Marker == nil && !shard.Restored, true)
		must(t, d.Mark(t.Context(), name, shard, []byte(shard.ID)))
	}
	shards, err = d.Shards(t.Context(), name)
	must(t, err)
	for i, shard := range shards {
		same(t, "marker", string(shard.Marker), shard.ID)
		keys := keysOn(t, d.nodes[i])
		same(t, "one key of ours", len(keys) == 1 && strings.HasPrefix(keys[0], "invalidator:"), true)
	}
}

func shardOf(t *testing.T, c *Cache) (shard Shard) {
	t.Helper()
	eventually(t, "the shard", func() bool {
		shards, err := c.Shards(t.Context(), "n")
		if err == nil {
			shard = shards[0]
		}
		return err == nil
	})
	return shard
}

func TestRestartFromASnapshot(t *testing.T) {
	t.Parallel()
	c, r := standalone(t)
	ctx := t.Context()
	fill(t, r.Client, "a")
	first := shardOf(t, c)
	// Redis 6.2 does not say whether it loaded its keys, so they count as restored.
	untold := !strings.Contains(r.Client.Info(ctx, "persistence").Val(), "rdb_last_load_keys_loaded")
	same(t, "restored at first", first.Restored, untold)

	replica := serverstest.Redis(t, "--replicaof", "127.0.0.1", r.Addr[len("127.0.0.1:"):])
	eventually(t, "the replica", func() bool { return replica.Client.Exists(ctx, "a").Val() == 1 })
	same(t, "ID with a first replica", shardOf(t, c).ID, first.ID)
	same(t, "restored with a first replica", shardOf(t, c).Restored, untold)

	must(t, c.Mark(ctx, "n", first, []byte("old")))
	eventually(t, "a snapshot, after the replica's", func() bool { return r.Client.Save(ctx).Err() == nil })
	must(t, c.Mark(ctx, "n", first, []byte("new")))
	r.Kill()
	must(t, r.Start())
	if err := c.Mark(ctx, "n", first, []byte("newer")); !errors.Is(err, ErrShardChanged) {
		t.Fatalf("Mark after a restart: %v", err)
	}
	second := shardOf(t, c)
	if second.ID == first.ID || !second.Restored || string(second.Marker) != "old" {
		t.Fatalf("after a restart: %+v", second)
	}

	must(t, r.Client.FlushAll(ctx).Err())
	same(t, "restored once flushed", shardOf(t, c).Restored, false)
	fill(t, r.Client, "a")
	same(t, "restored once filled again", shardOf(t, c).Restored, false)
	same(t, "ID after a flush", shardOf(t, c).ID, second.ID)
}

func TestForbiddenInfoWarnsOnce(t *testing.T) {
	t.Parallel()
	r := serverstest.Redis(t)
	rig.GrantRedis(t, r)
	must(t, r.Client.ACLSetUser(t.Context(), rig.User, "-info").Err())
	core, logs := observer.New(zap.WarnLevel)
	set, err := Open([]string{rig.AsDaemon(r.URL())}, zap.New(core))
	must(t, err)
	defer set.Close()
	c := set.All()[0]
	must(t, c.Mark(t.Context(), "n", shardOf(t, c), []byte("m")))
	before := shardOf(t, c)
	same(t, "marker", string(before.Marker), "m")
	succeeds(t, c.Sweep(t.Context(), sweepOf("a:#")))
	same(t, "warnings", logs.Len(), 1)
	r.Kill()
	must(t, r.Start())
	same(t, "a new ID after a restart", shardOf(t, c).ID != before.ID, true)
}

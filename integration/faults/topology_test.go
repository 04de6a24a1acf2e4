package faults

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

func onCluster(t *testing.T, r *rig.Rig) *servers.Cluster {
	cluster := serverstest.Cluster(t, 3, 1)
	rig.GrantRedis(t, cluster.Nodes...)
	r.RedisURL = rig.AsDaemon(cluster.URL())
	return cluster
}

func onSentinel(t *testing.T, r *rig.Rig) *servers.Sentinel {
	sentinel := serverstest.Sentinel(t)
	rig.GrantRedis(t, sentinel.Master, sentinel.Replica)
	r.RedisURL = rig.AsDaemon(sentinel.URL())
	return sentinel
}

// migrate moves a slot as redis-cli's resharding does, calling midway while both nodes hold it.
func migrate(t *testing.T, slot int, from, to *servers.Redis, midway func()) {
	ctx := t.Context()
	fromID, toID := from.Client.ClusterMyID(ctx).Val(), to.Client.ClusterMyID(ctx).Val()
	must(t, to.Client.Do(ctx, "CLUSTER", "SETSLOT", slot, "IMPORTING", fromID).Err())
	must(t, from.Client.Do(ctx, "CLUSTER", "SETSLOT", slot, "MIGRATING", toID).Err())
	host, port, _ := net.SplitHostPort(to.Addr)
	for _, key := range from.Client.ClusterGetKeysInSlot(ctx, slot, 1000).Val() {
		must(t, from.Client.Do(ctx, "MIGRATE", host, port, key, 0, 5000).Err())
	}
	midway()
	must(t, to.Client.Do(ctx, "CLUSTER", "SETSLOT", slot, "NODE", toID).Err())
	must(t, from.Client.Do(ctx, "CLUSTER", "SETSLOT", slot, "NODE", toID).Err())
}

func awaitMaster(t *testing.T, node *servers.Redis) {
	t.Helper()
	eventually(t, "a promotion", func() bool {
		return strings.Contains(node.Client.Info(t.Context(), "replication").Val(), "role:master")
	})
}

func TestClusterWithAMigrationAndAKilledMaster(t *testing.T) {
	t.Parallel()
	r := newShop(t, mariaDB, trafficRows+1000)
	cluster := onCluster(t, r)
	d := r.Start(withRaceDelay...)
	tr := (&traffic{primary: r.MySQL.DB, reads: r.MySQL.DB, cache: cluster.Client, rows: trafficRows, width: 5}).start(t)

	// A row outside the traffic's, whose key is on the first master.
	slotOf := func(id int) int { return int(cluster.Client.ClusterKeySlot(t.Context(), itemKey(id)).Val()) }
	id := trafficRows
	for slotOf(id) >= 5000 {
		id++
	}
	cacheIn(t, cluster.Client, items(id, id+1))
	migrate(t, slotOf(id), cluster.Nodes[0], cluster.Nodes[1], func() {
		r.SQL(update(id, id+1))
		awaitGone(t, cluster.Client, items(id, id+1))
	})

	tr.await(t, 100)
	cluster.Nodes[2].Kill()
	awaitMaster(t, cluster.Nodes[5])
	tr.await(t, 100)
	tr.finish(t, func() {
		d.Settle()
		cluster.Client.ReloadState(t.Context())
		eventually(t, "the test's client to follow", func() bool { return present(t, cluster.Client, items(-100, 0)) == 0 })
	})
}

func TestSentinelWithAFailover(t *testing.T) {
	t.Parallel()
	r := newShop(t, mariaDB, trafficRows)
	sentinel := onSentinel(t, r)
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: servers.MasterName, SentinelAddrs: []string{sentinel.Addr}})
	defer client.Close()
	d := r.Start(withRaceDelay...)
	tr := (&traffic{primary: r.MySQL.DB, reads: r.MySQL.DB, cache: client, rows: trafficRows, width: 5}).start(t)
	tr.await(t, 100)
	sentinel.Master.Kill()
	must(t, sentinel.Failover())
	tr.await(t, 100)
	tr.finish(t, d.Settle)
}

func TestNamedCachesOfWhichOneIsDown(t *testing.T) {
	t.Parallel()
	r := newShop(t, mariaDB, 10)
	certs := serverstest.Certificates(t)
	valkey, secure := serverstest.Valkey(t), serverstest.RedisTLS(t, certs)
	rig.GrantRedis(t, valkey, secure)
	link := through(t, &r.RedisURL, r.Redis.Addr)
	r.Rules(`rules: [{table: shop.items, keys: ["item:{id}"]}, {table: shop.items, keys: ["eu:{id}"], cache: eu}]`)
	for _, cache := range []*servers.Redis{r.Redis, valkey, secure} {
		cacheIn(t, cache.Client, []string{"item:1", "eu:1"})
	}
	d := r.Start("--redis", "us="+r.RedisURL, "--redis", "eu="+rig.AsDaemon(valkey.URL()),
		"--redis", fmt.Sprintf("asia=%s?ca=%s", rig.AsDaemon(secure.URL()), certs.CAFile))

	link.Freeze()
	r.SQL(update(1, 2))
	awaitGone(t, valkey.Client, []string{"item:1", "eu:1"})
	awaitGone(t, secure.Client, []string{"item:1"})
	awaitMetric(t, d, "replays_pending", positive, `cache="us"`)
	link.Cut()
	r.Kept("item:1")

	link.Restore()
	r.Gone("item:1")
	d.Settle()
	r.Kept("eu:1")
	if present(t, secure.Client, []string{"eu:1"}) == 0 {
		t.Error("a rule for one cache deleted in another")
	}
}

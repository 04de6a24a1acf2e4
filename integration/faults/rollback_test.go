package faults

import (
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

var bystanders = append(items(50, 100), "session:1", "item:lock:1")

func wantIntact(t *testing.T, client redis.Cmdable) {
	t.Helper()
	if left := present(t, client, bystanders); left != len(bystanders) {
		t.Errorf("%d of %d other keys are left", left, len(bystanders))
	}
}

func TestRedisRestartedFromAnOlderSnapshot(t *testing.T) {
	t.Parallel()
	r := newShop(t, byOffset, 5000)
	r.Cache(slices.Concat(items(0, 50), bystanders)...)
	state := []string{"--state", serverstest.MySQL(t, servers.MariaDB).URL()}
	link := through(t, &r.MySQLURL, r.MySQL.Addr)
	d := r.Start(state...)
	must(t, r.Redis.Client.Save(t.Context()).Err())
	// The log ends with a compressed transaction that is longer than a batch.
	r.SQL(update(0, 25) + "ALTER TABLE items ADD extra INT FIRST; SET binlog_transaction_compression = ON;" +
		"BEGIN;" + update(100, 5000) + update(25, 50) + "COMMIT")
	r.Gone(items(0, 50)...)
	d.Settle()

	// A stream that has reconnected and read nothing since must still know how far to replay.
	link.Cut()
	awaitMetric(t, d, "stream_up", zero)
	link.Restore()
	d.AwaitReady()
	r.Redis.Kill()
	must(t, r.Redis.Start())
	r.Gone(items(0, 50)...)
	d.Settle()
	wantIntact(t, r.Redis.Client)

	// Likewise while no daemon is there to see it.
	d.Stop()
	r.Redis.Kill()
	must(t, r.Redis.Start())
	r.Kept("item:0")
	d = r.Start(state...)
	r.Gone(items(0, 50)...)
	d.Settle()
	wantIntact(t, r.Redis.Client)
}

func TestOnlyARestartWithDataAndNoMarkerSweeps(t *testing.T) {
	t.Parallel()
	r := newShop(t, mariaDB, 100)
	r.Cache("item:1", "session:1")
	must(t, r.Redis.Client.Save(t.Context()).Err())
	d := r.Start()

	must(t, r.Redis.Client.FlushDB(t.Context()).Err())
	r.Cache("item:2")
	eventually(t, "a new marker", func() bool { return len(r.Redis.Client.Keys(t.Context(), "invalidator:*").Val()) > 0 })
	d.Settle()
	r.Kept("item:2")

	r.Redis.Kill()
	must(t, r.Redis.Start())
	r.Gone("item:1")
	d.Settle()
	r.Kept("session:1")
}

// loseDeletes changes rows while replicas are cut off from their masters, which then die.
func loseDeletes(t *testing.T, r *rig.Rig, client redis.Cmdable, master *servers.Redis) *rig.Daemon {
	ctx := t.Context()
	cacheIn(t, client, slices.Concat(items(0, 50), bystanders))
	d := r.Start()
	// WAIT covers the writes of its own connection, and so all before them.
	eventually(t, "the replica to have the marker", func() bool {
		replies, _ := master.Client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			pipe.ScriptFlush(ctx)
			pipe.Publish(ctx, "nobody", "")
			return pipe.Do(ctx, "WAIT", 1, 100).Err()
		})
		acknowledged, _ := replies[2].(*redis.Cmd).Int()
		return acknowledged == 1
	})
	must(t, master.Client.ACLSetUser(ctx, "default", "-psync", "-sync").Err())
	must(t, master.Client.ClientKillByFilter(ctx, "TYPE", "replica").Err())
	r.SQL(update(0, 50))
	awaitGone(t, client, items(0, 50))
	d.Settle()
	master.Kill()
	return d
}

func TestASentinelReplicaPromotedBehindItsMaster(t *testing.T) {
	t.Parallel()
	r := newShop(t, mariaDB, 100)
	sentinel := onSentinel(t, r)
	d := loseDeletes(t, r, sentinel.Master.Client, sentinel.Master)
	if present(t, sentinel.Replica.Client, items(0, 50)) != 50 {
		t.Fatal("the replica is not behind")
	}
	must(t, sentinel.Failover())
	awaitGone(t, sentinel.Master.Client, items(0, 50))
	d.Settle()
	wantIntact(t, sentinel.Master.Client)
}

func TestAClusterReplicaPromotedBehindItsMaster(t *testing.T) {
	t.Parallel()
	r := newShop(t, mariaDB, 100)
	cluster := onCluster(t, r)
	d := loseDeletes(t, r, cluster.Client, cluster.Nodes[1])
	awaitMaster(t, cluster.Nodes[4])
	awaitMetric(t, d, "replays_total", positive)
	cluster.Client.ReloadState(t.Context())
	awaitGone(t, cluster.Client, items(0, 50))
	d.Settle()
	wantIntact(t, cluster.Client)
}

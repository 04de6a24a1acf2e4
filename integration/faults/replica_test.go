package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

func newReplica(t *testing.T, s setup, primary *servers.MySQL) *servers.MySQL {
	replica := serverstest.MySQL(t, s.flavor, s.args...)
	must(t, replica.ReplicateFrom(primary))
	awaitReplica(t, primary, replica)
	return replica
}

// awaitReplica waits until the replica has all that the primary has now.
func awaitReplica(t *testing.T, primary, replica *servers.MySQL) {
	t.Helper()
	const count = "SELECT COUNT(*) FROM shop.unwatched"
	var want, got int
	exec(t, primary, "INSERT INTO shop.unwatched VALUES (0)")
	must(t, primary.DB.QueryRow(count).Scan(&want))
	eventually(t, "the replica to catch up", func() bool { return replica.DB.QueryRow(count).Scan(&got) == nil && got == want })
}

func exec(t *testing.T, server *servers.MySQL, statements string) {
	t.Helper()
	_, err := server.DB.Exec(statements)
	must(t, err)
}

func TestReadersOnALaggingReplica(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		r := newShop(t, s, trafficRows)
		replica := newReplica(t, s, r.MySQL)
		lag := "CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 3"
		if s.flavor == servers.MariaDB {
			lag = "CHANGE MASTER TO MASTER_DELAY = 3"
		}
		exec(t, replica, "STOP REPLICA; "+lag+"; START REPLICA")
		d := r.Start("--delay", raceDelay.String(), "--replica", rig.AsDaemon(replica.URL()))
		tr := (&traffic{primary: r.MySQL.DB, reads: replica.DB, cache: r.Redis.Client, rows: trafficRows, width: 5}).start(t)
		awaitMetric(t, d, "replica_lag_seconds", func(lag float64) bool { return lag > 2 })
		tr.await(t, 300)
		tr.finish(t, d.Settle)
	}, byOffset, byGTID, mariaDB)
}

func TestAStoppedReplicaHoldsBackSecondDeletesOnly(t *testing.T) {
	t.Parallel()
	const rows = 1 << 16
	r := newShop(t, mariaDB, rows)
	// A hash with a long name, which is not compressed, has the second deletes outgrow their memory.
	r.Rules(fmt.Sprintf(`rules: [{table: shop.items, keys: ["item:{id}", {key: %s, field: "{id}"}]}]`, strings.Repeat("k", 1000)))
	early, late := itemKey(0), itemKey(rows-1)
	replica := newReplica(t, mariaDB, r.MySQL)
	exec(t, replica, "STOP REPLICA")
	args := []string{"--replica", rig.AsDaemon(replica.URL())}
	d := r.Start(args...)

	// These fit in memory, most of them compressed.
	some := items(0, rows/8)
	r.SQL(update(0, len(some)))
	awaitMetric(t, d, "second_deletes_pending", func(held float64) bool { return held == float64(2*len(some)) })
	r.Cache(some...)
	exec(t, replica, "START REPLICA")
	r.Gone(some...)
	wantMetric(t, d, "replays_total", 0)
	exec(t, replica, "STOP REPLICA")

	r.Cache(early, late)
	r.SQL(update(0, rows))
	r.Gone(early, late)
	awaitMetric(t, d, "replays_pending", positive)
	awaitMetric(t, d, "replica_lag_seconds", func(lag float64) bool { return lag > 2*rig.Delay.Seconds() })
	if held := d.Metric("invalidator_second_deletes_pending"); held >= 2*rows*2/3 {
		t.Errorf("%v of %d keys and fields are in memory", held, 2*rows)
	}

	r.Cache(early, late)
	exec(t, replica, "START REPLICA")
	r.Gone(early, late)
	d.Settle()
}

func TestACommitThatSemiSyncKeepsInvisible(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		r := newShop(t, s, 10)
		// With its state elsewhere the daemon has no write of its own to go by.
		state := serverstest.MySQL(t, servers.MariaDB)
		d := r.Start("--state", state.URL())
		r.Cache("item:1")
		if s.flavor == servers.MariaDB {
			exec(t, r.MySQL, "SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, rpl_semi_sync_master_timeout = 4000, rpl_semi_sync_master_enabled = ON")
		} else {
			exec(t, r.MySQL, "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so';"+
				"SET GLOBAL rpl_semi_sync_source_timeout = 4000; SET GLOBAL rpl_semi_sync_source_enabled = ON")
		}
		committed := make(chan error, 1)
		go func() {
			_, err := r.MySQL.DB.Exec(update(1, 2))
			committed <- err
		}()
		r.Gone("item:1")

		// A reader fills the key whenever it is missing, for as long as it sees the old row.
		fills := 0
		eventually(t, "the commit to show", func() bool {
			deadline := time.Now().Add(rig.Delay).UnixMilli()
			versions, err := readVersions(r.MySQL.DB, 1, 2)
			must(t, err)
			if versions[1] == 0 {
				fills++
				must(t, r.Redis.Client.Eval(t.Context(), storeInTime, []string{"item:1"}, 0, deadline).Err())
			}
			return versions[1] != 0
		})
		must(t, <-committed)
		if fills == 0 {
			t.Error("the commit was never invisible")
		}
		r.Gone("item:1")
		d.Settle()
	}, byOffset, byGTID, mariaDB)
}

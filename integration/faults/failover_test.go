package faults

import (
	"fmt"
	"strings"
	"testing"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

// failover is a primary behind an address that can move to its replica.
type failover struct {
	*rig.Rig
	replica *servers.MySQL
	address *servers.Proxy
}

func newFailover(t *testing.T, s setup) failover {
	r := newShop(t, s, 10)
	r.Cache(items(0, 10)...)
	return failover{r, newReplica(t, s, r.MySQL), through(t, &r.MySQLURL, r.MySQL.Addr)}
}

// promote moves the address, after a write to row 2 that only the new primary has.
func (f failover) promote(t *testing.T) {
	f.MySQL.Kill()
	exec(t, f.replica, "STOP REPLICA; RESET REPLICA ALL;"+update(2, 3))
	f.address.Retarget(f.replica.Addr)
	f.address.Restore()
}

var mariaDBLogging = setup{"mariadb-logging", servers.MariaDB, []string{"--log-slave-updates"}}

func TestAPromotedReplicaResumesByGTID(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		f := newFailover(t, s)
		d := f.Start()
		f.SQL("ALTER TABLE items ADD extra INT FIRST;" + update(0, 1))
		d.Settle()
		changed := []string{"item:0", "item:2", "item:3"}
		if s.name == mariaDB.name {
			// This replica logs nothing that it applies, so it can serve only a reader that had it all.
			awaitReplica(t, f.MySQL, f.replica)
			exec(t, f.replica, "STOP REPLICA")
			d.Settle()
		} else {
			f.address.Cut()
			f.SQL(update(1, 2))
			changed = append(changed, "item:1")
			awaitReplica(t, f.MySQL, f.replica)
		}
		f.promote(t)
		f.Gone("item:2")
		d.SettleOn(f.replica)
		wantMetric(t, d, "gaps_total", 0)

		var successor string
		must(t, f.replica.DB.QueryRow("SELECT COALESCE(/*!80000 @@server_uuid, */ CAST(@@server_id AS CHAR))").Scan(&successor))
		eventually(t, "a checkpoint on the new primary", func() bool {
			return strings.Contains(storedCheckpoint(t, f.replica), `"server":"`+successor+`"`)
		})
		d.Stop()
		exec(t, f.replica, update(3, 4))
		d = f.Start()
		f.Gone(changed...)
		d.SettleOn(f.replica)
		f.Kept(items(4, 10)...)
	}, byGTID, mariaDB, mariaDBLogging)
}

func TestASwitchoverThatLeavesTheOldPrimaryConnected(t *testing.T) {
	t.Parallel()
	f := newFailover(t, mariaDBLogging)
	d := f.Start()
	d.Settle()
	awaitReplica(t, f.MySQL, f.replica)
	exec(t, f.replica, "STOP REPLICA; RESET REPLICA ALL;"+update(2, 3))
	f.address.Divert(f.replica.Addr)
	f.Gone("item:2")
	d.SettleOn(f.replica)
	f.Kept("item:1")
}

func wantSweep(t *testing.T, r *rig.Rig, d *rig.Daemon, source *servers.MySQL) {
	t.Helper()
	r.Gone(items(0, 10)...)
	d.SettleOn(source)
	r.Kept("item:lock:1")
	wantMetric(t, d, "gaps_total", 1)
	if lines := strings.Count(d.Output(), "sweeping the keys of every rule"); lines != 1 {
		t.Errorf("%d log lines tell of the sweep", lines)
	}

	r.Cache("item:1", "item:2")
	exec(t, source, update(1, 2))
	r.Gone("item:1")
	d.SettleOn(source)
	r.Kept("item:2")
}

func TestANewServerWithoutGTIDsSweeps(t *testing.T) {
	t.Parallel()
	f := newFailover(t, byOffset)
	f.Cache("item:lock:1")
	d := f.Start()
	awaitReplica(t, f.MySQL, f.replica)
	f.promote(t)
	wantSweep(t, f.Rig, d, f.replica)
}

func TestANewPrimaryThatLacksReadTransactionsSweeps(t *testing.T) {
	for _, when := range []string{"running", "stopped"} {
		t.Run(when, func(t *testing.T) {
			eachSetup(t, func(t *testing.T, s setup) {
				f := newFailover(t, s)
				d := f.Start()
				awaitReplica(t, f.MySQL, f.replica)
				exec(t, f.replica, "STOP REPLICA")
				f.SQL(update(1, 2))
				d.Settle()
				// Readers have cached the row that is about to be lost. The checkpoint is lost
				// with it, so a stopped daemon has only the marker in Redis to go by.
				f.Cache("item:1", "item:lock:1")
				if when == "stopped" {
					d.Stop()
				}
				f.promote(t)
				if when == "stopped" {
					d = f.Start()
				}
				wantSweep(t, f.Rig, d, f.replica)
			}, byGTID, mariaDBLogging)
		})
	}
}

func TestAPurgedOrResetBinlogSweeps(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		r := newShop(t, s, 10)
		reset := "RESET BINARY LOGS AND GTIDS"
		if s.flavor == servers.MariaDB {
			reset = "RESET MASTER"
		}
		// With two caches, and a lookup that needs no row.
		other := serverstest.Redis(t)
		caches := []string{"--redis", "a=" + r.RedisURL, "--redis", "b=" + other.URL()}
		r.Rules(`rules: [{table: shop.items, keys: ["item:{id}", "top:{n}"], lookup: SELECT 7 AS n}]`)
		for _, lose := range []func(){
			func() { // the new log outgrows the old, so the old position exists in it
				r.SQL(reset + "; BEGIN;" + strings.Repeat("INSERT INTO unwatched VALUES (1);", 500) + "COMMIT")
			},
			func() { // likewise, and nothing stored tells the two logs apart, as within a second of the first start
				r.SQL(reset + "; BEGIN;" + strings.Repeat("INSERT INTO unwatched VALUES (1), (2);", 3000) + "COMMIT;" +
					"UPDATE invalidator.checkpoints SET checkpoint = JSON_REMOVE(CONVERT(checkpoint USING utf8mb4), '$.resume.created', '$.resume.last')")
			},
			func() {
				r.SQL("FLUSH BINARY LOGS")
				file, _, err := r.MySQL.BinlogPosition()
				must(t, err)
				eventually(t, "the old files to go", func() bool {
					r.SQL(fmt.Sprintf("PURGE BINARY LOGS TO 'binlog.%06d'", file))
					_, err := r.MySQL.DB.Exec(fmt.Sprintf("SHOW BINLOG EVENTS IN 'binlog.%06d' LIMIT 1", file-1))
					return err != nil
				})
			},
		} {
			r.Start(caches...).Stop()
			cacheIn(t, other.Client, []string{"top:7"})
			r.Cache(append(items(0, 10), "item:lock:1")...)
			r.SQL(update(1, 2))
			lose()
			d := r.Start(caches...)
			awaitGone(t, other.Client, []string{"top:7"})
			wantSweep(t, r, d, r.MySQL)
			d.Stop()
		}
	}, byOffset, byGTID, mariaDB)
}

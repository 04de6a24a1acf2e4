package faults

import (
	"strings"
	"syscall"
	"testing"

	"invalidator/integration/rig"
)

func awaitLeader(t *testing.T, d *rig.Daemon) {
	t.Helper()
	awaitMetric(t, d, "leader", positive)
	d.AwaitReady()
}

func TestAStandbyTakesOver(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		r := newShop(t, s, trafficRows)
		first, second := r.Start(withRaceDelay...), r.Start(withRaceDelay...)
		wantMetric(t, first, "leader", 1)
		wantMetric(t, second, "leader", 0)
		var readers int
		must(t, r.MySQL.DB.QueryRow("SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%'").Scan(&readers))
		if readers != 1 {
			t.Errorf("%d processes read the binlog", readers)
		}
		tr := startTraffic(t, r)
		tr.await(t, 100)

		first.Kill()
		awaitLeader(t, second)
		third := r.Start(withRaceDelay...)
		tr.await(t, 100)

		second.Signal(syscall.SIGSTOP)
		awaitLeader(t, third)
		tr.finish(t, third.Settle)

		// Once the new leader is frozen, and any save that it had sent has ended, another would be the old one's.
		third.Signal(syscall.SIGSTOP)
		r.SQL(update(0, 1))
		eventually(t, "the last save to end", func() bool {
			var saving int
			err := r.MySQL.DB.QueryRow("SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = ? AND COMMAND = 'Execute'", rig.User).Scan(&saving)
			return err == nil && saving == 0
		})
		checkpoint := storedCheckpoint(t, r.MySQL)
		second.Signal(syscall.SIGCONT)
		eventually(t, "the former leader to stand by", func() bool { return strings.Contains(second.Output(), "lost the lease") })
		if storedCheckpoint(t, r.MySQL) != checkpoint {
			t.Error("the former leader moved the checkpoint")
		}
	}, byOffset, mariaDB)
}

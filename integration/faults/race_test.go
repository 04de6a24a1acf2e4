package faults

import (
	"testing"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
)

const trafficRows = 20_000

var withRaceDelay = []string{"--delay", raceDelay.String()}

func startTraffic(t *testing.T, r *rig.Rig) *traffic {
	return (&traffic{primary: r.MySQL.DB, reads: r.MySQL.DB, cache: r.Redis.Client, rows: trafficRows, width: 5}).start(t)
}

func TestNothingGoesStaleAcrossKillsRestartsAndSilence(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		r := newShop(t, s, trafficRows)
		link := through(t, &r.MySQLURL, r.MySQL.Addr)
		d := r.Start(withRaceDelay...)
		tr := startTraffic(t, r)
		for range 3 {
			tr.await(t, 100)
			d.Kill()
			d = r.Start(withRaceDelay...)
		}

		tr.await(t, 100)
		r.MySQL.Stop()
		must(t, r.MySQL.Start())
		tr.await(t, 100)
		d.AwaitReady()

		link.Freeze()
		awaitMetric(t, d, "stream_up", zero)
		link.Retarget(r.MySQL.Addr)
		link.Restore()
		tr.await(t, 100)
		tr.finish(t, d.Settle)
		wantMetric(t, d, "gaps_total", 0)
	}, byOffset, setup{"mysql96", servers.MySQL96, nil}, mariaDB)
}

// Without this, the other tests could pass on traffic that never races.
func TestTheTrafficGoesStaleWithoutADelay(t *testing.T) {
	t.Parallel()
	r := newShop(t, mariaDB, trafficRows)
	d := r.Start("--delay", "0s")
	tr := startTraffic(t, r)
	tr.await(t, 300)
	tr.stop()
	d.Settle()
	if _, stale := tr.compare(t); stale == 0 {
		t.Error("nothing is stale")
	}
}

func TestASecondDeletePendingAtAKillStillHappens(t *testing.T) {
	t.Parallel()
	r := newShop(t, setup{flavor: servers.MySQL80}, 10)
	d := r.Start("--delay", "1h")
	r.Cache("item:1", "item:2")
	before := storedCheckpoint(t, r.MySQL)
	r.SQL(update(1, 2))
	r.Gone("item:1")
	eventually(t, "a checkpoint", func() bool { return storedCheckpoint(t, r.MySQL) != before })
	r.Cache("item:1")
	d.Kill()

	d = r.Start()
	r.Gone("item:1")
	d.Settle()
	r.Kept("item:2")
}

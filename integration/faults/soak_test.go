package faults

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

var (
	soakSeed   = flag.Uint64("soak.seed", 1, "seeds the soak's faults and traffic")
	soakFaults = flag.Int("soak.faults", 8, "the faults in the soak")
	soakWrites = flag.Int("soak.writes", 20_000, "the least rows that the soak writes")
	soakServer = flag.String("soak.server", string(servers.MySQL84), "the soak's database server")
)

// TestSoak runs traffic through random faults, and then compares every cached value with its row.
func TestSoak(t *testing.T) {
	t.Parallel()
	rows := *soakWrites * 3 / 2
	r := newShop(t, setup{flavor: servers.Flavor(*soakServer)}, rows)
	r.Timeout = 5 * patience
	broker := serverstest.Kafka(t, servers.KafkaOptions{})
	mysqlLink, redisLink := through(t, &r.MySQLURL, r.MySQL.Addr), through(t, &r.RedisURL, r.Redis.Addr)
	args := slices.Concat(withRaceDelay, []string{"--kafka", broker.Addr, "--attempts", "2"})
	d := r.Start(args...)
	tr := (&traffic{primary: r.MySQL.DB, reads: r.MySQL.DB, cache: r.Redis.Client, rows: rows, width: 200, seed: *soakSeed}).start(t)

	stretch := func() { tr.await(t, *soakWrites / *soakFaults / 2) }
	during := func(begin, end func()) func() {
		return func() { begin(); stretch(); end() }
	}
	columns := 0
	faults := map[string]func(){
		"kill the daemon":   during(func() { d.Kill() }, func() { d = r.Launch(args...) }),
		"freeze the daemon": during(func() { d.Signal(syscall.SIGSTOP) }, func() { d.Signal(syscall.SIGCONT) }),
		"cut MySQL off":     during(mysqlLink.Cut, mysqlLink.Restore),
		"freeze MySQL":      during(mysqlLink.Freeze, mysqlLink.Restore),
		"cut Redis off":     during(redisLink.Cut, redisLink.Restore),
		"freeze Redis":      during(redisLink.Freeze, redisLink.Restore),
		"restart MySQL":     func() { r.MySQL.Stop(); must(t, r.MySQL.Start()) },
		"crash MySQL":       func() { r.MySQL.Kill(); must(t, r.MySQL.Start()) },
		"restart Redis from a snapshot": during(
			func() { must(t, r.Redis.Client.Save(t.Context()).Err()) },
			func() { r.Redis.Kill(); must(t, r.Redis.Start()) }),
		"restart Kafka without Redis": during(
			func() { redisLink.Cut(); stretch(); broker.Stop() },
			func() { redisLink.Restore(); must(t, broker.Start()) }),
		"alter the table": func() {
			columns++
			r.SQL(fmt.Sprintf("ALTER TABLE items ADD c%d INT DEFAULT 7 FIRST; FLUSH BINARY LOGS", columns))
		},
	}
	names, random := slices.Sorted(maps.Keys(faults)), rand.New(rand.NewPCG(*soakSeed, 0))
	for i := range *soakFaults {
		stretch()
		name := names[random.IntN(len(names))]
		t.Logf("fault %d after %d writes: %s", i+1, tr.written.Load(), name)
		faults[name]()
	}
	for tr.written.Load() < int64(*soakWrites) {
		stretch()
	}
	tr.finish(t, func() { settleFully(t, d) })
	// A sweep would have hidden any missed delete.
	wantMetric(t, d, "gaps_total", 0)
}

func settleFully(t *testing.T, d *rig.Daemon) {
	d.AwaitReady()
	d.Settle()
	awaitMetric(t, d, "dead_letters", zero)
	d.Settle()
}

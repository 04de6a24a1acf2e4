package commands

import (
	"invalidator/internal/servers/serverstest"
	"invalidator/internal/status"
)

func testSweep(s session) {
	s.SQL("CREATE TABLE t(id INT PRIMARY KEY, name VARCHAR(9)); CREATE TABLE u_1(id INT PRIMARY KEY); CREATE TABLE u_2 LIKE u_1")
	s.Rules(`rules:
  - {name: open, table: shop.t, sweep: false, keys: ['t:{id}', 'n:{name}', 'all']}
  - {name: hidden, table: 'shop.u_{n}', sweep: false, secret: true, keys: ['private{n}:{id}']}`)
	s.Cache("t:1", "t:2", "n:\x1b", "all", "t:lock:1", "private1:1", "private1:lock")
	s.run("sweep --yes", 0, "No sweep is owed")
	s.run("sweep open", 0, "matches 4 keys", `"n:\x1b"`, "--yes", "!lock")
	s.run("sweep --all --json", 0, `"count": 1`, "!private")
	s.run("sweep opne --yes", 1, `did you mean "open"`)
	s.run("sweep open --dismiss", 1, "is owed")
	s.Kept("t:1", "t:2", "n:\x1b", "all", "private1:1")

	owed := func() int { return len(runJSON[status.Report](s, "status", 0).OwedSweeps) }
	daemon := s.Start()
	s.SQL("TRUNCATE t; DROP TABLE u_1")
	daemon.Settle()
	serverstest.Eventually(s.t, s.Timeout, "two sweeps to be owed", func() bool { return owed() == 2 })
	daemon.Stop()
	s.run("status", 0, "rule open", "!private")
	s.run("sweep open --dismiss", 0, "no longer owed")
	s.run("sweep --yes", 0, "hidden", "!open")
	s.Gone("private1:1")
	s.Kept("t:1", "private1:lock")
	if owed() != 0 {
		s.t.Error("a sweep is still owed")
	}
	s.run("sweep open --yes", 0)
	s.Gone("t:1", "t:2", "n:\x1b")
	s.Kept("t:lock:1")
}

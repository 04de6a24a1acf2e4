package commands

import (
	"encoding/json"
	"strings"
	"syscall"
	"time"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
	"invalidator/internal/status"
)

func testStatus(s session) {
	s.SQL("CREATE TABLE t(id INT PRIMARY KEY); CREATE DATABASE other; CREATE TABLE other.t(id INT)")
	s.Rules("rules: [{table: shop.t, keys: ['t:{id}']}]")
	s.run("status", 0, "no daemon of this name has run")
	expect := func(when string, led, lags bool) float64 {
		s.t.Helper()
		r := runJSON[status.Report](s, "status", 0)
		if r.Lag == nil || (r.Leader != "") != led || (*r.Lag > 0) != lags || r.Position == "" {
			s.t.Fatalf("%s: got %s", when, s.run("status --json", 0))
		}
		return *r.Lag
	}
	daemon := s.Start()
	s.SQL("INSERT INTO t VALUES (1)")
	daemon.Settle()
	serverstest.Eventually(s.t, s.Timeout, "the lag to be 0", func() bool { return *runJSON[status.Report](s, "status", 0).Lag == 0 })

	daemon.Signal(syscall.SIGSTOP)
	s.SQL("INSERT INTO t VALUES (2)")
	written := time.Now()
	expect("with a frozen leader", true, true)
	daemon.Kill()
	s.SQL("INSERT INTO t VALUES (3)")
	// MariaDB logs whole seconds.
	if least := time.Since(written) - time.Second; expect("with no leader", false, true) < least.Seconds() {
		s.t.Error("the lag is not that of the oldest change")
	}

	daemon = s.Start()
	daemon.Settle()
	serverstest.Eventually(s.t, s.Timeout, "the lag to be 0", func() bool { return *runJSON[status.Report](s, "status", 0).Lag == 0 })
	daemon.Stop()
	expect("after a clean stop", false, false)
	s.SQL("INSERT INTO other.t VALUES (1)")
	expect("with a write to another database", false, true)
}

func testStatusOfFailures(s session) {
	s.SQL("CREATE TABLE t(id INT PRIMARY KEY)")
	s.Rules("rules: [{table: shop.t, keys: ['t:{id}']}]")
	await := func(what, command string, met func(status.Report) bool) {
		s.t.Helper()
		serverstest.Eventually(s.t, s.Timeout, what, func() bool {
			// It fails while a busy broker misses its deadline.
			var r status.Report
			stdout, _, code := s.RunCommand(strings.Fields(command + " --json")...)
			return code == 0 && json.Unmarshal([]byte(stdout), &r) == nil && met(r) && *r.Lag > 0
		})
	}
	daemon := s.Start("--attempts", "1")
	s.must(s.Redis.Client.ACLSetUser(s.t.Context(), rig.User, "resetkeys", "~invalidator:*").Err())
	s.SQL("INSERT INTO t VALUES (1)")
	await("a dead letter", "status", func(r status.Report) bool { return r.DeadLetters == 1 })
	s.Redis.Kill()
	s.SQL("INSERT INTO t VALUES (2)")
	await("a replay to be owed", "status", func(r status.Report) bool { return len(r.OwedReplays) > 0 })
	daemon.Stop()

	s.must(s.Redis.Start())
	kafka := serverstest.Kafka(s.t, servers.KafkaOptions{})
	s.Start("--kafka", kafka.Addr, "--name", "other")
	s.must(s.Redis.Client.ACLSetUser(s.t.Context(), rig.User, "resetkeys", "~invalidator:*").Err())
	s.SQL("INSERT INTO t VALUES (3)")
	await("a retry in Kafka", "status --name other --kafka "+kafka.Addr, func(r status.Report) bool { return r.Retries > 0 })
}

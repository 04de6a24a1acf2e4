package commands

import (
	"fmt"
	"slices"
	"testing"

	"invalidator/integration/rig"
	"invalidator/internal/check"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

func testCheckGrants(s session) {
	s.SQL("CREATE TABLE t(id INT PRIMARY KEY)")
	s.Rules("rules: [{table: shop.t, keys: ['t:{id}']}]")
	file, offset, err := s.MySQL.BinlogPosition()
	s.must(err)
	s.run("check", 0, "0 errors", "!GRANT")
	if nowFile, nowOffset, _ := s.MySQL.BinlogPosition(); nowFile != file || nowOffset != offset {
		s.t.Error("check wrote to the server")
	}
	for _, missing := range []struct {
		grant    string
		exitCode int
		fix      string
	}{
		{"REPLICATION SLAVE ON *.*", 1, "GRANT REPLICATION SLAVE"},
		{"SELECT ON shop.*", 1, "SELECT"},
		{"TRIGGER ON shop.*", 0, "GRANT TRIGGER"},
		{"CREATE ON invalidator.*", 1, "ON invalidator.*"},
		{"DELETE ON invalidator.*", 1, "ON invalidator.*"},
	} {
		s.SQL(fmt.Sprintf("REVOKE %s FROM %s", missing.grant, rig.User))
		s.run("check", missing.exitCode, missing.fix)
		rig.GrantMySQL(s.t, s.MySQL)
	}
}

func testCheckRules(s session) {
	s.SQL(`CREATE TABLE users(id INT PRIMARY KEY, email VARCHAR(40), nick VARCHAR(9), team INT); CREATE TABLE teams(id INT PRIMARY KEY, org INT);
		CREATE TABLE notes(id INT PRIMARY KEY, user INT, FOREIGN KEY (user) REFERENCES users(id) ON DELETE CASCADE);
		INSERT INTO users VALUES (1, 'private', 'x', 1), (2, 'b', 'y', 1); INSERT INTO teams VALUES (1, 9)`)
	s.Rules("rules: [{table: shop.users, keys: ['u:{emial}']}]")
	s.run("check", 1, "rules.yaml:1", `did you mean "email"`)

	s.Rules(`rules:
  - {name: user, table: shop.users, sweep: false, keys: ['u:{id}', 'typo:{id}', 'n:{nick|lower}', {key: h, field: '{id}'}, {pattern: 'p:{id}:*'}]}
  - {name: mail, table: shop.users, sweep: false, secret: true, keys: ['m:{email}']}
  - {name: org, table: shop.users, lookup: 'SELECT org FROM teams WHERE id = :team', keys: ['o:{org}']}
  - {name: note, table: shop.notes, sweep: false, keys: ['note:{id}']}
  - {name: notes, table: shop.notes, keys: ['notes:{user}']}`)
	s.Cache("u:1", "o:9", "p:2:first")
	s.must(s.Redis.Client.HSet(s.t.Context(), "h", "2", "x").Err())
	texts := []string{
		"u:{id}: 1 of 2", "typo:{id}: 0 of 2", "o:{org}: 1 of 1", "h: 1 of 2", "p:{id}:*: 1 of 2", "!private", "!m:b",
		"email is case-insensitive", "!nick is", "reads shop.teams", "no memory limit", "noeviction", "!rule notes: a delete",
	}
	if s.MySQL.Flavor != "mysql96" { // which logs cascades
		texts = append(texts, "rule note: a delete in shop.users")
	}
	s.run("check", 0, texts...)
	for _, finding := range runJSON[struct{ Findings []check.Finding }](s, "check", 0).Findings {
		if finding.Level == check.Warning && finding.Fix == "" {
			s.t.Errorf("%+v has no fix", finding)
		}
	}
	s.must(s.Redis.Client.Do(s.t.Context(), "CONFIG", "SET", "maxmemory", "1gb").Err())
	s.must(s.Redis.Client.Do(s.t.Context(), "CONFIG", "SET", "maxmemory-policy", "allkeys-lru").Err())

	// A rule that the daemon has accepted outlives its column.
	s.Start().Stop()
	s.SQL("ALTER TABLE users DROP nick")
	s.run("check", 0, `has no column "nick"`, "!memory limit", "!eviction")
	s.run("check --name other", 1, `has no column "nick"`)
}

// The daemon needs no command that reads a key, so the lack of one is no error.
func testCheckWithoutReadingRedis(s session) {
	s.SQL("CREATE TABLE t(id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	s.Rules("rules: [{table: shop.t, keys: ['t:{id}']}]")
	s.must(s.Redis.Client.ACLSetUser(s.t.Context(), rig.User, "-exists").Err())
	s.run("check", 0, "allow the user EXISTS")
}

func TestCheckServerSettings(t *testing.T) {
	t.Parallel()
	flavors := serverstest.Flavors(t)
	for _, flavor := range slices.Compact([]servers.Flavor{flavors[0], flavors[len(flavors)-1]}) {
		primary := newSession(t, serverstest.MySQL(t, flavor))
		primary.SQL("CREATE TABLE t(id INT PRIMARY KEY)")
		primary.Rules("rules: [{table: shop.t, keys: ['t:{id}']}]")
		replica := serverstest.MySQL(t, flavor, "--log-slave-updates=0", "--binlog-ignore-db=shop", "--binlog-expire-logs-seconds=600")
		primary.must(replica.ReplicateFrom(primary.MySQL))
		serverstest.Eventually(t, primary.Timeout, "the replica to have the table", func() bool {
			_, err := replica.DB.Exec("SELECT 1 FROM shop.t")
			return err == nil
		})
		url := rig.AsDaemon(replica.URL())
		primary.run("check --mysql "+url, 1, "does not log what it applies", "binlog-ignore-db leaves the database shop", "only 10m0s")
		primary.run("check --replica "+url, 0, "is replicating")
		_, err := replica.DB.Exec("STOP REPLICA")
		primary.must(err)
		primary.SQL("SET GLOBAL binlog_format = 'STATEMENT'")
		primary.run("check --replica "+url, 1, "is not replicating", "binlog_format=ROW")
	}
}

package integration

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

func TestStart(t *testing.T) {
	onEach(t, oneOfEachKind, func(t *testing.T, flavor servers.Flavor) {
		run := sharing(t, flavor)
		run("bad settings", testBadSettings)
		run("missing grants", testMissingGrants)
		run("unreachable servers", testUnreachableServers)
		run("small max_allowed_packet", func(_ *testing.T, r *rig.Rig) {
			r.SQL(booksTable + "SET GLOBAL max_allowed_packet = 32768")
			defer r.SQL("SET GLOBAL max_allowed_packet = DEFAULT")
			r.Rules(bookRules)
			r.Start()
			r.Cache("book:1")
			r.SQL("INSERT INTO books(id) VALUES (1)")
			r.Gone("book:1")
		})
		run("binlog not in ROW format", func(t *testing.T, r *rig.Rig) {
			r.SQL(booksTable + "SET GLOBAL binlog_format = MIXED")
			r.Rules(bookRules)
			wantRefusal(t, r, nil, "MIXED", "binlog_format=ROW")
		})
	})
}

func TestBinlogOff(t *testing.T) {
	t.Parallel()
	r := rig.New(t, servers.MariaDB, "--skip-log-bin")
	r.SQL(booksTable)
	r.Rules(bookRules)
	wantRefusal(t, r, nil, "binlog is off", "log_bin")
}

func testBadSettings(t *testing.T, r *rig.Rig) {
	r.SQL(booksTable)
	r.Env = []string{"INVALIDATOR_ATTEMPTS=", "INVALIDATOR_NAME=", "INVALIDATOR_KAFKA="} // none is the cause of a refusal
	wantRefusal(t, r, nil, "rules.yaml", "no such file")
	r.Rules("rules:\n  - table: shop.books\n    kyes: [a]\n")
	wantRefusal(t, r, nil, "rules.yaml:3", "kyes", `"keys"`)
	r.Rules("rules:\n  - table: shop.books\n    keys: ['book:{di}']\n")
	wantRefusal(t, r, nil, "rules.yaml:3", `"di"`, `"id"`)
	r.Rules(`rules: [{table: shop.books, keys: ["book:{id}"], cache: eu}]`)
	wantRefusal(t, r, nil, `"eu"`, "--redis")

	// The rig fails any output with its password, which is a part of the wrong one.
	r.Rules(bookRules)
	wrong := strings.NewReplacer(rig.Password, rig.Password+"!")
	wantRefusal(t, r, []string{"--mysql", r.MySQLURL + "x"}, "--mysql", "mysql://user:password@host:port")
	wantRefusal(t, r, []string{"--redis", r.RedisURL + "x"}, "--redis", "redis://")
	wantRefusal(t, r, []string{"--mysql", wrong.Replace(r.MySQLURL)}, r.MySQL.Addr, "check the user and password")
	wantRefusal(t, r, []string{"--state", wrong.Replace(r.MySQLURL)}, r.MySQL.Addr, "check the user and password")
	wantRefusal(t, r, []string{"--redis", wrong.Replace(r.RedisURL)}, r.Redis.Addr, "password")
	must(t, r.Redis.Client.ACLSetUser(t.Context(), rig.User, "-unlink").Err())
	wantRefusal(t, r, nil, "unlink", "deploy/redis.acl")
}

func testMissingGrants(t *testing.T, r *rig.Rig) {
	r.SQL(booksTable)
	r.Rules(bookRules)
	for _, grant := range []struct{ privilege, on string }{
		{"CREATE", "invalidator.*"}, // first, since a later start makes the tables
		{"INSERT", "invalidator.*"},
		{"UPDATE", "invalidator.*"},
		{"SELECT", "invalidator.*"},
		{"REPLICATION CLIENT", "*.*"},
		{"REPLICATION SLAVE", "*.*"},
		{"SELECT", "shop.*"},
		{"SELECT, TRIGGER, SHOW VIEW", "shop.*"},
	} {
		r.SQL("REVOKE " + grant.privilege + " ON " + grant.on + " FROM " + rig.User)
		first, _, _ := strings.Cut(grant.privilege, ",")
		wantRefusal(t, r, nil, "grant", first, strings.TrimSuffix(grant.on, ".*"))
		rig.GrantMySQL(t, r.MySQL)
	}
}

func testUnreachableServers(t *testing.T, r *rig.Rig) {
	r.SQL(booksTable)
	r.Rules(bookRules)
	r.Cache("book:1", "book:2")
	toMySQL, toRedis := serverstest.Proxy(t, r.MySQL.Addr), serverstest.Proxy(t, r.Redis.Addr)
	toMySQL.Cut()
	toRedis.Cut()
	d := r.Launch("--mysql", strings.Replace(r.MySQLURL, r.MySQL.Addr, toMySQL.Addr, 1),
		"--redis", strings.Replace(r.RedisURL, r.Redis.Addr, toRedis.Addr, 1))
	awaitOutput(t, d, "cannot reach MySQL")
	eventually(t, "/healthz", func() bool { _, err := d.Get("/healthz"); return err == nil })
	if _, err := d.Get("/readyz"); err == nil {
		t.Error("ready without MySQL")
	}
	toMySQL.Restore()
	d.AwaitReady()
	r.SQL("INSERT INTO books(id) VALUES (1)")
	eventually(t, "the delete to be owed", func() bool { return d.Metric("invalidator_pending") > 0 })
	toRedis.Restore()
	r.Gone("book:1")
	d.Settle()
	r.Kept("book:2")
}

func TestMySQLOverTLS(t *testing.T) {
	onEach(t, oneOfEachKind, func(t *testing.T, flavor servers.Flavor) {
		certs := serverstest.Certificates(t)
		r := rig.New(t, flavor, certs.MySQLArgs()...)
		r.Rules(bookRules)
		r.Cache("book:1")
		// Root has no TLS, so its one session opens before that is required.
		root, err := r.MySQL.DB.Conn(t.Context())
		must(t, err)
		defer root.Close()
		_, err = root.ExecContext(t.Context(), "USE shop;"+booksTable+"SET GLOBAL require_secure_transport = ON")
		must(t, err)

		wantRefusal(t, r, nil, "tls=true")
		wantRefusal(t, r, []string{"--mysql", r.MySQLURL + "?tls=true"}, "certificate", "?ca=FILE")
		wantRefusal(t, r, []string{"--mysql", r.MySQLURL + "?ca=" + serverstest.Certificates(t).CAFile}, "certificate")
		r.Start("--mysql", r.MySQLURL+"?ca="+certs.CAFile)
		_, err = root.ExecContext(t.Context(), "INSERT INTO books(id) VALUES (1)")
		must(t, err)
		r.Gone("book:1")
	})
}

// wantRefusal expects run to fail with a message that has all the words.
func wantRefusal(t *testing.T, r *rig.Rig, flags []string, words ...string) {
	t.Helper()
	d := r.Launch(flags...)
	eventually(t, "run to exit", func() bool { return !d.Running() })
	if code := d.Wait(); code <= 0 {
		t.Fatalf("run ended with exit code %d; want a failure", code)
	}
	// The folder is named after the test, so it could supply the words.
	output := strings.ReplaceAll(d.Output(), filepath.Dir(r.RulesFile), "")
	message := logLine.ReplaceAllString(output, "")
	for _, word := range words {
		if !strings.Contains(message, word) {
			t.Errorf("the refusal does not mention %q:\n%s", word, output)
		}
	}
}

var logLine = regexp.MustCompile(`(?m)^\d{4}-.*\n`)

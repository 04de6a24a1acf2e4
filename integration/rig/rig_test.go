package rig

import (
	"database/sql"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

func TestResetAndGrants(t *testing.T) {
	for _, flavor := range serverstest.Flavors(t) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			r := New(t, flavor)
			r.SQL("CREATE TABLE t(id INT PRIMARY KEY); CREATE DATABASE other; CREATE TABLE other.c(id INT, FOREIGN KEY (id) REFERENCES shop.t(id))")
			r.SQL("XA START 'done'; INSERT INTO t VALUES (1); XA END 'done'; XA PREPARE 'done'")
			r.SQL("XA COMMIT 'done'")
			r.SQL("XA START 'left', 'open', 7; INSERT INTO t VALUES (2); XA END 'left', 'open', 7; XA PREPARE 'left', 'open', 7")
			r.SQL("GRANT ALL ON shop.* TO " + User)
			r.Cache("k")

			r.Reset()
			r.Gone("k")
			if names, err := r.userDatabases(); !slices.Equal(names, []string{"shop"}) {
				t.Errorf("databases = %q, %v; want only shop", names, err)
			}

			r.SQL("CREATE TABLE t(id INT PRIMARY KEY)")
			daemon, err := sql.Open("mysql", User+":"+Password+"@tcp("+r.MySQL.Addr+")/?multiStatements=true")
			check(t, "connect as the daemon", err)
			defer daemon.Close()
			_, err = daemon.Exec("SELECT * FROM shop.t; SHOW BINARY LOGS; CREATE DATABASE invalidator; CREATE TABLE invalidator.s(id INT)")
			check(t, "use the grants", err)
			const errCommandDenied = 1142
			if _, err := daemon.Exec("DELETE FROM shop.t"); !isError(err, errCommandDenied) {
				t.Errorf("a write to shop as the daemon: %v; want it denied", err)
			}
		})
	}
}

func TestTheRedisUserOutlastsARestart(t *testing.T) {
	for name, start := range map[string]func(testing.TB, ...string) *servers.Redis{"redis": serverstest.Redis, "valkey": serverstest.Valkey} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			GrantRedis(t, server)
			server.Kill()
			check(t, "restart Redis", server.Start())

			options, err := redis.ParseURL(AsDaemon(server.URL()))
			check(t, "parse the URL", err)
			daemon := redis.NewClient(options)
			defer daemon.Close()
			check(t, "unlink as the daemon", daemon.Unlink(t.Context(), "k").Err())
			if err := daemon.FlushAll(t.Context()).Err(); !redis.HasErrorPrefix(err, "NOPERM") {
				t.Errorf("FLUSHALL as the daemon: %v; want it denied", err)
			}
		})
	}
}

// Package rig runs the real daemon against real servers, for tests, benchmarks
// and soaks. The daemon has only the rights that deploy/ gives it.
//
// A package that uses it calls Main from its TestMain. Whatever goes wrong
// fails the test, so methods belong on the test's own goroutine.
package rig

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

// Rig is a database server with a database shop, a Redis, and the daemon's settings.
type Rig struct {
	MySQL *servers.MySQL
	Redis *servers.Redis

	// The settings of every later daemon and command. Change a URL to go through
	// a proxy, for instance.
	MySQLURL, RedisURL string
	RulesFile          string
	Env                []string // further NAME=value pairs

	// Timeout bounds each wait: for readiness, for keys to go, for Settle and for a command.
	Timeout time.Duration

	t testing.TB
}

// New starts servers of its own, the database server with the given options.
func New(t testing.TB, flavor servers.Flavor, mysqlArgs ...string) *Rig {
	t.Helper()
	return On(t, serverstest.MySQL(t, flavor, mysqlArgs...), serverstest.Redis(t))
}

// On uses running servers, adding the daemon's users and, if it is missing, shop.
func On(t testing.TB, mysql *servers.MySQL, redis *servers.Redis) *Rig {
	t.Helper()
	r := &Rig{
		MySQL:     mysql,
		Redis:     redis,
		MySQLURL:  AsDaemon(mysql.URL()),
		RedisURL:  AsDaemon(redis.URL()),
		RulesFile: filepath.Join(t.TempDir(), "rules.yaml"),
		Timeout:   time.Minute,
		t:         t,
	}
	r.prepareDatabase()
	GrantRedis(t, redis)
	return r
}

// Rules replaces the rules file with the given YAML, atomically.
func (r *Rig) Rules(yaml string) {
	r.t.Helper()
	next := r.RulesFile + ".next"
	check(r.t, "write the rules", os.WriteFile(next, []byte(yaml), 0o600))
	check(r.t, "write the rules", os.Rename(next, r.RulesFile))
}

func check(t testing.TB, action string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", action, err)
	}
}

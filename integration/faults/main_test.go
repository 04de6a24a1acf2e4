// Package faults breaks the servers, the links and the daemon itself, and
// then compares the cache with the database.
package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

func TestMain(m *testing.M) {
	logging.Disable() // the tests' own clients meet every outage too
	rig.Main(m)
}

// patience is for conditions that have no promised time.
const patience = time.Minute

const itemRules = `rules: [{name: item, table: shop.items, keys: ["item:{id}"]}]`

var gtidsOn = []string{"--gtid-mode=ON", "--enforce-gtid-consistency=ON"}

// setup is a database server with its options.
type setup struct {
	name   string
	flavor servers.Flavor
	args   []string
}

// One setup for each way in which positions and visibility are known.
var (
	byOffset = setup{"offsets", servers.MySQL84, nil}
	byGTID   = setup{"gtids", servers.MySQL84, gtidsOn}
	mariaDB  = setup{"mariadb", servers.MariaDB, nil}
)

func eachSetup(t *testing.T, test func(*testing.T, setup), setups ...setup) {
	t.Parallel()
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// newShop starts servers with rows numbered from 0 in shop.items, and a rule for them.
func newShop(t *testing.T, s setup, rows int) *rig.Rig {
	r := rig.New(t, s.flavor, s.args...)
	stock(r, rows)
	return r
}

func stock(r *rig.Rig, rows int) {
	statements := "CREATE TABLE items(id INT PRIMARY KEY, version INT NOT NULL DEFAULT 0); INSERT INTO items(id) VALUES (0);"
	for have := 1; have < rows; have *= 2 {
		statements += fmt.Sprintf("INSERT INTO items(id) SELECT id + %d FROM items WHERE id + %[1]d < %d;", have, rows)
	}
	r.SQL(statements + "CREATE TABLE unwatched(id INT)")
	r.Rules(itemRules)
}

func itemKey(id int) string { return fmt.Sprint("item:", id) }

// items returns the keys of the rows from one ID up to another.
func items(from, to int) []string {
	keys := make([]string, 0, to-from)
	for id := from; id < to; id++ {
		keys = append(keys, itemKey(id))
	}
	return keys
}

func update(from, to int) string {
	return fmt.Sprintf("UPDATE shop.items SET version = version + 1 WHERE id >= %d AND id < %d;", from, to)
}

// through puts a proxy between a URL and its server.
func through(t *testing.T, url *string, addr string) *servers.Proxy {
	proxy := serverstest.Proxy(t, addr)
	*url = strings.Replace(*url, addr, proxy.Addr, 1)
	return proxy
}

var must, eventually = serverstest.Must, serverstest.Await

func awaitMetric(t *testing.T, d *rig.Daemon, name string, wanted func(float64) bool, labels ...string) {
	t.Helper()
	eventually(t, fmt.Sprint("a change in ", name, labels), func() bool { return wanted(d.Metric("invalidator_"+name, labels...)) })
}

func positive(value float64) bool { return value > 0 }
func zero(value float64) bool     { return value == 0 }

func wantMetric(t *testing.T, d *rig.Daemon, name string, want float64) {
	t.Helper()
	if got := d.Metric("invalidator_" + name); got != want {
		t.Errorf("invalidator_%s is %v; want %v", name, got, want)
	}
}

// awaitRead waits until the daemon has read all that is now in the binlog.
func awaitRead(t *testing.T, d *rig.Daemon, source *servers.MySQL) {
	t.Helper()
	file, offset, err := source.BinlogPosition()
	must(t, err)
	eventually(t, "the daemon to read the binlog", func() bool {
		read := d.Metric("invalidator_read_file")
		return read > float64(file) || read == float64(file) && d.Metric("invalidator_read_offset") >= float64(offset)
	})
}

func storedCheckpoint(t *testing.T, state *servers.MySQL) (checkpoint string) {
	t.Helper()
	must(t, state.DB.QueryRow("SELECT checkpoint FROM invalidator.checkpoints").Scan(&checkpoint))
	return checkpoint
}

func cacheIn(t *testing.T, client redis.Cmdable, keys []string) {
	t.Helper()
	pipe := client.Pipeline()
	for _, key := range keys {
		pipe.Set(t.Context(), key, "cached", 0)
	}
	_, err := pipe.Exec(t.Context())
	must(t, err)
}

// present counts the keys that exist, or cannot be looked up.
func present(t *testing.T, client redis.Cmdable, keys []string) (count int) {
	pipe := client.Pipeline()
	for _, key := range keys {
		pipe.Exists(t.Context(), key)
	}
	replies, _ := pipe.Exec(t.Context())
	for _, reply := range replies {
		if n, err := reply.(*redis.IntCmd).Result(); n > 0 || err != nil {
			count++
		}
	}
	return count
}

func awaitGone(t *testing.T, client redis.Cmdable, keys []string) {
	t.Helper()
	eventually(t, "the keys to go", func() bool { return present(t, client, keys) == 0 })
}

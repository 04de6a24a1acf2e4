// Package integration tests the daemon as its users run it: the real binary on real servers.
package integration

import (
	"fmt"
	"strings"
	"testing"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	booksTable = "CREATE TABLE books(id INT PRIMARY KEY, version INT NOT NULL DEFAULT 0);"
	bookRules  = `rules: [{name: book, table: shop.books, keys: ["book:{id}"]}]`
)

// oneOfEachKind is for behaviour that does not vary between MySQL's versions.
var oneOfEachKind = []servers.Flavor{servers.MySQL84, servers.MariaDB}

func onEach(t *testing.T, flavors []servers.Flavor, test func(*testing.T, servers.Flavor)) {
	t.Parallel()
	for _, flavor := range flavors {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			test(t, flavor)
		})
	}
}

// sharing returns a function that runs subtests in turn on one database server, which is slow to start.
func sharing(t *testing.T, flavor servers.Flavor) func(string, func(*testing.T, *rig.Rig)) {
	mysql := serverstest.MySQL(t, flavor)
	return func(name string, test func(*testing.T, *rig.Rig)) {
		t.Run(name, func(t *testing.T) {
			r := rig.On(t, mysql, serverstest.Redis(t))
			r.Reset()
			test(t, r)
		})
	}
}

func TestEveryServer(t *testing.T) {
	onEach(t, serverstest.Flavors(t), func(t *testing.T, flavor servers.Flavor) {
		run := sharing(t, flavor)
		run("random DDL", testRandomDDL)
		run("Sakila", testSakila)
		run("idle", testIdle)
	})
}

func TestOperation(t *testing.T) {
	t.Parallel()
	run := sharing(t, servers.MySQL84)
	run("reload", testReload)
	run("reload under writes", testReloadUnderWrites)
	run("alerts", testAlerts)
	run("failing lookup", testFailingLookup)
	run("dry run", testDryRun)
}

var must, eventually = serverstest.Must, serverstest.Await

func awaitMetric(t *testing.T, d *rig.Daemon, name string, want float64, labels ...string) {
	t.Helper()
	eventually(t, fmt.Sprint(name, labels, " to be ", want), func() bool { return d.Metric("invalidator_"+name, labels...) == want })
}

func awaitOutput(t *testing.T, d *rig.Daemon, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("the daemon to print %q", text), func() bool { return strings.Contains(d.Output(), text) })
}

// column returns the first column of a query's rows.
func column(t *testing.T, r *rig.Rig, query string) (values []string) {
	t.Helper()
	rows, err := r.MySQL.DB.Query(query)
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		must(t, rows.Scan(&value))
		values = append(values, value)
	}
	must(t, rows.Err())
	return values
}

func binlogEnd(t *testing.T, r *rig.Rig) [2]uint64 {
	t.Helper()
	file, offset, err := r.MySQL.BinlogPosition()
	must(t, err)
	return [2]uint64{file, offset}
}

package sample

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"go.uber.org/zap"

	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

type everything struct{}

func (everything) WatchesDatabase(name string) bool { return name == "d" }
func (everything) Watches(schema.Name) bool         { return true }

const (
	tableRows = 6000
	// tables all have a column n that counts their rows in the order of the key.
	tables = `CREATE DATABASE d; USE d;
	CREATE TABLE digits(d INT); INSERT INTO digits VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9);
	CREATE TABLE keyless AS SELECT a.d*1000 + b.d*100 + c.d*10 + e.d AS n FROM digits a, digits b, digits c, digits e WHERE a.d < 6 ORDER BY n;
	CREATE TABLE huge(k BIGINT UNSIGNED PRIMARY KEY) SELECT 18446744073709500000 + n AS k, n FROM keyless;
	CREATE TABLE texts(k VARCHAR(20) CHARACTER SET latin1 PRIMARY KEY) SELECT CONCAT('é''', LPAD(n, 4, '0')) AS k, n FROM keyless;
	CREATE TABLE bytes(k BINARY(16) PRIMARY KEY) SELECT UNHEX(LEFT(SHA2(n, 256), 32)) AS k, n FROM keyless;
	CREATE TABLE mixed(e ENUM('z', 'a'), at TIMESTAMP, m DECIMAL(30,1), PRIMARY KEY (e, at, m))
		SELECT IF(n < 3000, 'z', 'a') AS e, FROM_UNIXTIME(1000000 + n DIV 7) AS at, 10000000000000000000000.5 + n AS m, n FROM keyless;
	SET sql_mode = 'ALLOW_INVALID_DATES';
	CREATE TABLE undated(d DATE, k INT, PRIMARY KEY (d, k)) SELECT ELT(n DIV 2000 + 1, '0000-00-00', '2025-00-00', '2025-02-31') AS d, n AS k, n FROM keyless;
	DROP TABLE digits`
)

func TestReadingTablesOfEveryKindOfKey(t *testing.T) {
	flavors := serverstest.Flavors(t)
	for _, flavor := range slices.Compact([]servers.Flavor{flavors[0], flavors[len(flavors)-1]}) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := serverstest.MySQL(t, flavor)
			_, err := server.DB.Exec(tables)
			must(t, err)
			source, err := mysqlconn.Open(server.URL(), zap.NewNop())
			must(t, err)
			defer source.Close()
			catalog, err := schema.Load(t.Context(), source.DB, everything{})
			must(t, err)
			reader, err := NewReader(source, time.UTC)
			must(t, err)
			defer reader.Close()
			for layout := range catalog.Tables() {
				table, err := reader.Open(t.Context(), layout, []string{"n"}, []string{"n"})
				must(t, err)
				t.Run(layout.Name.Table, func(t *testing.T) { testTable(t, table) })
			}
		})
	}
}

func testTable(t *testing.T, table *Table) {
	var walked []Row
	must(t, table.Walk(t.Context(), 1000, func(page []Row) error {
		walked = append(walked, page...)
		return nil
	}))
	if count, _ := spread(walked); count != tableRows || len(walked) != tableRows {
		t.Errorf("walked %d rows, %d of them distinct", len(walked), count)
	}
	// The first 100 rows for each one drawn are scanned, and past that the key is sought.
	for n, reach := range map[int]int{1000: 5000, 30: 3000, tableRows: tableRows - 1} {
		drawn, err := table.Sample(t.Context(), n)
		must(t, err)
		count, highest := spread(drawn)
		seekable := table.ordered && !slices.Contains([]schema.Kind{schema.Enum, schema.Date}, table.identity[0].Kind)
		if count != n || len(drawn) != n || highest < reach && (seekable || n > 30) {
			t.Errorf("asked for %d rows and got %d, %d distinct, up to %d", n, len(drawn), count, highest)
		}
	}
	again, err := table.Reread(t.Context(), walked[2700:3300])
	must(t, err)
	if count, _ := spread(append(again, walked[2700:3300]...)); len(again) != 600 || count != 600 {
		t.Errorf("reread %d rows of 600, and %d others", len(again), count-600)
	}
}

func spread(drawn []Row) (distinct, highest int) {
	seen := map[int]bool{}
	for _, row := range drawn {
		n, _ := strconv.Atoi(string(row.Values[0].Text))
		seen[n], highest = true, max(highest, n)
	}
	return len(seen), highest
}

var must = serverstest.Must

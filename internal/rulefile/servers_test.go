package rulefile

import (
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/zap"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/internal/lookup"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/refusal"
	"invalidator/internal/servers/serverstest"
	"invalidator/mapping"
)

const shop = `CREATE DATABASE shop; USE shop; SET time_zone = '+00:00';
	CREATE TABLE t(id INT PRIMARY KEY, big BIGINT UNSIGNED, d DECIMAL(30,2), b BINARY(3), ts TIMESTAMP(3) NULL, s VARCHAR(40), bits BIT(8), body TEXT);
	CREATE TABLE m LIKE t;
	INSERT INTO m VALUES
		(1, 18446744073709551615, 9007199254740993.01, X'FF0100', '2025-10-26 00:30:00.5', 'é''s', 5, ''),
		(2, 18446744073709551614, 9007199254740993.02, X'FE0100', '2025-10-26 01:30:00.5', 'x', 6, NULL),
		(3, NULL, NULL, NULL, '2025-10-26 02:30:00.5', NULL, NULL, NULL);
	CREATE TABLE kinds(z INT(5) ZEROFILL, e ENUM('a','b'), y YEAR, l VARCHAR(5) CHARSET latin1, at DATETIME(2), took TIME,
		c CHAR(4), tags SET('x','y'), day DATE, flag BIT(1), wide BIT(64), ratio FLOAT, price DECIMAL(6,2) ZEROFILL, never TIMESTAMP NULL, doc JSON);
	SET sql_mode = '';
	INSERT INTO kinds VALUES (42, 'b', 0, '€', '2025-01-02', '-100:00:01', 'c', 'y,x', 0, 1, 18446744073709551615, 0.1, 4.9, 0, '{"a": 7}');
	CREATE TABLE digits(n INT); INSERT INTO digits VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9);
	CREATE FUNCTION scribble() RETURNS INT DETERMINISTIC BEGIN DELETE FROM digits; RETURN 1; END`

// source binds rules and runs their lookups as the daemon does.
type source struct{ *sql.DB }

func (s source) bind(t *testing.T, rule string, accepted ...string) (*mapping.Rules, *schema.Table, error) {
	t.Helper()
	parsed, err := mapping.Parse("rules.yaml", []byte("timezone: Europe/Berlin\nrules: [{table: shop.t, "+rule+"}]"))
	must(t, err)
	catalog, err := schema.Load(t.Context(), s.DB, parsed)
	must(t, err)
	rules, err := Bind(t.Context(), parsed, s.DB, catalog, nil, accepted)
	return rules, catalog.Table(schema.Name{Database: "shop", Table: "t"}), err
}

// lookUp inserts a row for each value in a batch of its own, which every column that the rule reads gets.
func (s source) lookUp(t *testing.T, rule string, values ...string) ([]string, error) {
	t.Helper()
	rules, table, err := s.bind(t, "sweep: true, "+rule)
	if err != nil {
		return nil, err
	}
	selection := rules.Select(table)
	mapper := rules.NewMapper()
	var lookups []mapping.Lookup
	for _, value := range values {
		image := slices.Repeat([]rows.Value{{State: rows.Known, Text: []byte(value)}}, len(selection.Columns))
		lookups = append(lookups, mapper.Map([]rows.Change{{Selection: selection, Op: rows.Insert, After: image}}).Lookups...)
	}
	out, err := lookup.Run(t.Context(), s.DB, mapping.MergeLookups(lookups)[0])
	var commands []string
	for _, inv := range out.Invalidations {
		for command := range inv.Commands() {
			commands = append(commands, strings.TrimPrefix(command, "UNLINK "))
		}
	}
	slices.Sort(commands)
	return commands, err
}

func TestOnServers(t *testing.T) {
	for _, flavor := range serverstest.Flavors(t) {
		t.Run(string(flavor), func(t *testing.T) {
			server := serverstest.MySQL(t, flavor, "--default-time-zone=+05:00")
			_, err := server.DB.ExecContext(t.Context(), shop)
			must(t, err)
			pool, err := mysqlconn.Open(server.URL(), zap.NewNop())
			must(t, err)
			defer pool.Close()
			s := source{pool.DB}
			t.Run("values", s.testValues)
			t.Run("limits", s.testLimits)
			t.Run("refusals", s.testRefusals)

			rules, _, err := s.bind(t, `keys: "k:{n}", lookup: SELECT n FROM digits`)
			must(t, err)
			catalog, err := schema.Load(t.Context(), s.DB, rules)
			must(t, err)
			server.Kill()
			if _, err := Bind(t.Context(), rules, s.DB, catalog, nil, nil); err == nil || refusal.Is(err) {
				t.Errorf("with the server away, got %v", err)
			}
		})
	}
}

func (s source) testValues(t *testing.T) {
	where := func(column string) string {
		return `keys: "k:{found}", lookup: "SELECT id AS found FROM m WHERE ` + column + ` = :` + column + `"`
	}
	for _, c := range []struct{ rule, value, want string }{
		{where("big"), "18446744073709551614", "k:2"},
		{where("d"), "9007199254740993.01", "k:1"},
		{where("b"), "\xff\x01\x00", "k:1"},
		{where("bits"), "6", "k:2"},
		{where("s"), "é's", "k:1"},
		{where("s"), "' OR ''='", ""},
		{`keys: "k:{z}", lookup: "SELECT z FROM kinds WHERE day = :s AND never = :s"`, "0000-00-00", "k:42"},
		{where("ts"), "2025-10-26 03:30:00.500", "k:3"},
		{where("ts"), "2025-10-26 02:30:00.500", "k:1 k:2"},
		{
			`keys: ["a:{a}", "b:{c|hex}", "c:{e}", "d:{f}", "e:{g}", "f:{h}"], lookup: "SELECT big a, b c, d e, ts f, bits g, body h FROM m WHERE id = :id;"`,
			"1", `"d:2025-10-26 02:30:00.500" a:18446744073709551615 b:ff0100 c:9007199254740993.01 e:5 f:`,
		},
		{`keys: "k:{h}", lookup: "WITH w AS (SELECT * FROM m) SELECT body h FROM w WHERE id = :id"`, "2", ""},
		{`keys: "{z}/{e}/{y}/{l}/{at}/{took}", lookup: "SELECT * FROM kinds"`, "", `"42/b/0000/€/2025-01-02 00:00:00.00/-100:00:01"`},
	} {
		got, err := s.lookUp(t, c.rule, c.value)
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s and %v, want %s", c.rule, got, err, c.want)
		}
	}

	// A union may give its columns other types than one of its branches has.
	for rule, want := range map[string]string{
		`keys: "{z}/{e}/{y}/{l}/{at}/{took}/{c}/{tags}/{day}/{flag}/{wide}/{price}/{never}/{doc|json('$.a')}", lookup: "SELECT * FROM kinds WHERE :id"`: `"42/b/0000/€/2025-01-02 00:00:00.00/-100:00:01/c/x,y/0000-00-00/1/18446744073709551615/4.90/0000-00-00 00:00:00/7"`,
		`keys: "{a}/{c|hex}/{e}/{f}/{g}", lookup: "SELECT big a, b c, d e, ts f, bits g FROM m WHERE :id ORDER BY id LIMIT 1"`:                          `"18446744073709551615/ff0100/9007199254740993.01/2025-10-26 02:30:00.500/5"`,
		`keys: "k:{n}", lookup: "WITH w AS (SELECT MAX(n) n FROM digits) SELECT n FROM w WHERE :id UNION SELECT 9"`:                                     "k:9",
	} {
		for _, values := range [][]string{{"1"}, {"1", "2", "3"}} {
			if got, err := s.lookUp(t, rule, values...); err != nil || strings.Join(got, " ") != want {
				t.Errorf("%s, for %d rows: got %s and %v, want %s", rule, len(values), got, err, want)
			}
		}
	}
}

func (s source) testLimits(t *testing.T) {
	var many []string
	for i := range 2000 {
		many = append(many, strconv.Itoa(i))
	}
	got, err := s.lookUp(t, `keys: "k:{id}:{n}", lookup: "SELECT n FROM digits WHERE n = :id % 10"`, many...)
	if err != nil || len(got) != len(many) || !slices.Contains(got, "k:1999:9") {
		t.Errorf("got %d keys and %v", len(got), err)
	}

	got, err = s.lookUp(t, `keys: "k:{id}:{n}", lookup: "SELECT a.n FROM digits a, digits b, digits c, digits d, digits e WHERE a.n < :id"`, "1", "2")
	if err != nil || !slices.Contains(got, "SWEEP k:2:*") || slices.Contains(got, "SWEEP k:1:*") {
		t.Errorf("at and past the row limit, got %s and %v", got, err)
	}

	tooManyForAUnion := strings.Repeat(":id, ", 2100)
	got, err = s.lookUp(t, `keys: "k:{n}", lookup: "SELECT n FROM digits WHERE n IN (`+tooManyForAUnion+`0)"`, many[:32]...)
	if err != nil || len(got) != 10 {
		t.Errorf("with more placeholders than a union can have, got %s and %v", got, err)
	}

	if _, err = s.lookUp(t, `keys: "k:{n}", lookup: "SELECT scribble() AS n"`, ""); err == nil {
		t.Error("a lookup was let write")
	}

	var zone string
	var limit uint64
	must(t, s.QueryRowContext(t.Context(), "SELECT @@time_zone, @@sql_select_limit").Scan(&zone, &limit))
	if zone != "+05:00" || limit < 1<<32 {
		t.Errorf("the pool was left with zone %s and limit %d", zone, limit)
	}
	_, err = s.ExecContext(t.Context(), "DELETE FROM shop.t")
	must(t, err)
}

func (s source) testRefusals(t *testing.T) {
	refused := func(rule, want string) {
		t.Helper()
		if _, _, err := s.bind(t, rule); !refusal.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", rule, err, want)
		}
	}
	misspelled, err := mapping.Parse("", []byte("rules: [{table: shpo.kinds, keys: k}]"))
	must(t, err)
	catalog, err := schema.Load(t.Context(), s.DB, misspelled)
	must(t, err)
	if _, err = Bind(t.Context(), misspelled, s.DB, catalog, nil, nil); err == nil || !strings.Contains(err.Error(), `"shop.kinds"?`) {
		t.Errorf("for a misspelled database, got %v", err)
	}
	const gone = `keys: "k:{n}", lookup: SELECT n FROM gone`
	refused(gone, "rules.yaml:2: the lookup cannot run")
	refused(`keys: "k:{n}", lookup: SELECT n FROM WHERE`, "syntax")
	refused(`keys: "k:{name}", lookup: SELECT s AS name FROM m`, "sweep k:*")
	parsed, err := mapping.Parse("", []byte("rules: [{table: shop.t, "+gone+"}]"))
	must(t, err)
	_, _, err = s.bind(t, gone, parsed.Fingerprints()...)
	must(t, err)

	for image, keys := range map[string][2]string{"MINIMAL": {"{id}", "{big}"}, "NOBLOB": {"{big}", "{body|md5}"}} {
		_, err := s.ExecContext(t.Context(), "SET GLOBAL binlog_row_image = "+image)
		must(t, err)
		_, _, err = s.bind(t, `keys: "k:`+keys[0]+`"`)
		must(t, err)
		refused(`keys: "k:`+keys[1]+`"`, "binlog_row_image")
	}
}

package schema

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// shop watches the tables of database shop, but for heartbeats and names that begin with "_" or "x".
type shop struct{}

func (shop) WatchesDatabase(database string) bool { return database == "shop" }

func (shop) Watches(n Name) bool {
	return n.Database == "shop" && n.Table != "beat" && strings.IndexAny(n.Table, "_x") != 0
}

const fixture = `
CREATE DATABASE shop CHARSET utf8mb4
CREATE TABLE u (id INT PRIMARY KEY, n INT, s VARCHAR(10), e ENUM('a','b'), f SET('a','b'), d DECIMAL(5,2), l TEXT CHARSET latin1, g INT AS (n + 1))
CREATE TABLE v (id INT PRIMARY KEY, m INT)
CREATE TABLE beat (id INT PRIMARY KEY, at INT)
CREATE TABLE p (id INT PRIMARY KEY, name INT)
CREATE TABLE c (id INT PRIMARY KEY, pid INT, FOREIGN KEY (pid) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE)
CREATE TABLE gc (id INT PRIMARY KEY, cid INT, FOREIGN KEY (cid) REFERENCES c (id) ON DELETE SET NULL)`

func statusVars(sqlMode uint64, clientCollation uint16) []byte {
	vars := binary.LittleEndian.AppendUint64([]byte{0, 0, 0, 0, 0, varSQLMode}, sqlMode)
	vars = append(vars, varCatalog, 3, 's', 't', 'd', varCharsets)
	for range 3 {
		vars = binary.LittleEndian.AppendUint16(vars, clientCollation)
	}
	return vars
}

func inShop(sql string) Statement {
	return Statement{Database: "shop", SQL: []byte(sql), StatusVars: statusVars(modeStrict, 45)}
}

func newFixture(server Server) *Catalog {
	c := &Catalog{contents: emptyContents()}
	c.Host = server
	c.Collations = map[string]string{"utf8mb4": "utf8mb4_general_ci", "latin1": "latin1_swedish_ci", "binary": "binary"}
	c, _ = applyAll(c, strings.Split(fixture, "\n")...)
	return c
}

// applyAll returns the names of the widened tables, with "?" after those left Uncertain.
func applyAll(c *Catalog, statements ...string) (*Catalog, string) {
	var events []Statement
	for _, sql := range statements {
		events = append(events, inShop(sql))
	}
	return applyEach(c, events)
}

func applyEach(c *Catalog, statements []Statement) (*Catalog, string) {
	var names []string
	for _, statement := range statements {
		var effect Effect
		c, effect = c.Apply(statement, shop{})
		names = append(names, widenedNames(effect)...)
	}
	slices.Sort(names)
	return c, strings.Join(slices.Compact(names), " ")
}

func widenedNames(effect Effect) (names []string) {
	for _, t := range effect.Widened {
		names = append(names, t.Name.Table+map[bool]string{true: "?"}[t.Uncertain])
	}
	return slices.Compact(names)
}

// widenings yields the cases of a file in which "-> tables" heads the lines that widen them.
func widenings(t testing.TB, visit func(want string, statements []string)) {
	text, err := os.ReadFile("testdata/widenings.txt")
	if err != nil {
		t.Fatal(err)
	}
	var want string
	for line := range strings.Lines(string(text)) {
		if heading, ok := strings.CutPrefix(line, "->"); ok {
			want = strings.TrimSpace(heading)
		} else if line = strings.TrimSpace(line); line != "" {
			visit(want, strings.Split(line, " ;; "))
		}
	}
}

func TestWidenings(t *testing.T) {
	c := newFixture(Server{MariaDB: true})
	stored := marshal(t, c)
	widenings(t, func(want string, statements []string) {
		after, got := applyAll(c, statements...)
		if got != want {
			t.Errorf("%s\nwidens %q, want %q", statements, got, want)
		}
		// A restart between any two statements makes no difference.
		restarted := c
		for _, sql := range statements {
			restarted, _ = applyAll(unmarshal(t, marshal(t, restarted)), sql)
		}
		if !bytes.Equal(marshal(t, after), marshal(t, restarted)) {
			t.Errorf("%s\nends differently when the catalog is stored between statements", statements)
		}
	})
	if !bytes.Equal(stored, marshal(t, c)) {
		t.Error("Apply modified its catalog")
	}
}

func marshal(t testing.TB, c *Catalog) []byte {
	t.Helper()
	data, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func unmarshal(t testing.TB, data []byte) *Catalog {
	t.Helper()
	c := new(Catalog)
	if err := json.Unmarshal(data, c); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestStoredFormIsChecked(t *testing.T) {
	for _, data := range []string{`{"version":2}`, `{"version":1,"tables":[null]}`, `{"version":1,"gone":[{}]}`, `[]`} {
		if json.Unmarshal([]byte(data), new(Catalog)) == nil {
			t.Errorf("%s was accepted", data)
		}
	}
}

func TestPointersOutliveOtherChanges(t *testing.T) {
	c := newFixture(Server{})
	for _, sql := range []string{
		"UPDATE beat SET at = 1", "TRUNCATE u", "ALTER TABLE u ADD INDEX (n), COMMENT 'x'", "CREATE TABLE other.t (a INT)",
		"CREATE TEMPORARY TABLE scratch (a INT)", "DROP TEMPORARY TABLE IF EXISTS scratch", "GRANT ALL ON u TO a",
	} {
		if after, effect := c.Apply(inShop(sql), shop{}); after != c || effect.Altered != nil {
			t.Errorf("%s changed the catalog; altered %v", sql, effect.Altered)
		}
	}
	after, effect := c.Apply(inShop("ALTER TABLE u DROP n"), shop{})
	if v := (Name{"shop", "v"}); after.Table(v) != c.Table(v) || !slices.Equal(effect.Altered, []Name{{"shop", "u"}}) {
		t.Errorf("altered %v, and v may have moved", effect.Altered)
	}
}

func TestFormerColumnsAndLastLayouts(t *testing.T) {
	u := Name{"shop", "u"}
	former := func(t *Table) (names string) {
		for _, c := range t.Former {
			names += c.Name + ":" + c.Type + " "
		}
		return names
	}
	c, _ := applyAll(newFixture(Server{}), "ALTER TABLE u DROP d, RENAME COLUMN s TO z, DROP e", "ALTER TABLE u ADD e INT",
		"CREATE TABLE _u_gho LIKE u", "ALTER TABLE _u_gho DROP f", "RENAME TABLE u TO _u_del, _u_gho TO u", "DROP TABLE u")
	if got, want := former(c.Last(u)), "s:varchar d:decimal f:set "; c.Table(u) != nil || got != want {
		t.Errorf("former columns are %q, want %q", got, want)
	}
	for i := range maxGoneTables + 1 {
		c.retire(&Table{Name: Name{"shop", fmt.Sprint(i)}}, Name{})
	}
	if len(c.gone) > maxGoneTables || c.Last(Name{"shop", fmt.Sprint(maxGoneTables)}) == nil {
		t.Errorf("%d tables are remembered, or the latest is not", len(c.gone))
	}
}

func TestARewriteWidensBothLayouts(t *testing.T) {
	c, u := newFixture(Server{}), Name{"shop", "u"}
	for _, sql := range []string{"ALTER TABLE u MODIFY e ENUM('a','c')", "RENAME TABLE u TO xold, beat TO u", "CREATE OR REPLACE TABLE u (id DATE)"} {
		if after, effect := c.Apply(inShop(sql), shop{}); !slices.Equal(effect.Widened, []*Table{c.Table(u), after.Table(u)}) {
			t.Errorf("%s widens %v", sql, effect.Widened)
		}
	}
}

func TestSessions(t *testing.T) {
	const latin1, sjis, utf8mb4 = 8, 13, 45
	c, _ := applyAll(newFixture(Server{LowerCaseNames: true}), "CREATE TABLE Café (a INT)", "CREATE TABLE 表 (a INT)")
	startAlter := append(statusVars(0, utf8mb4), varGTIDFlags, flagStartAlter)
	for _, test := range []struct {
		sql  string
		vars []byte
		want string
	}{
		{"TRUNCATE SHOP.caf\xc9", statusVars(0, latin1), "café"},
		{"DROP TABLE `café` /* generated by server */", statusVars(0, latin1), "café"},
		{"UPDATE v JOIN u ON '\x95\x5c' = '\xff' JOIN \x95\x5c SET \x95\x5c.a = 1", statusVars(0, sjis), "表"},
		{`TRUNCATE "shop"."u"`, statusVars(modeANSIQuotes, utf8mb4), "u"},
		{`UPDATE u, v SET s = '\', m = 1`, statusVars(modeNoBackslashEscapes, utf8mb4), "u v"},
		{`UPDATE u, v SET s = '\', m = 1'`, statusVars(0, utf8mb4), "u"},
		{"ALTER TABLE u MODIFY n INT NOT NULL", statusVars(0, utf8mb4), "u"},
		{"ALTER TABLE u MODIFY n TINYINT", startAlter, ""},
		{"TRUNCATE u", []byte{varSQLMode, 1}, "u"},
	} {
		_, effect := c.Apply(Statement{"Shop", []byte(test.sql), test.vars}, shop{})
		if got := strings.Join(widenedNames(effect), " "); got != test.want {
			t.Errorf("%q widens %q, want %q", test.sql, got, test.want)
		}
	}
}

func FuzzApply(f *testing.F) {
	widenings(f, func(_ string, statements []string) { f.Add(strings.Join(statements, ";;"), statusVars(0, 45)) })
	c := newFixture(Server{MariaDB: true, InlineReferences: true})
	stored := marshal(f, c)
	f.Fuzz(func(t *testing.T, script string, vars []byte) {
		after := c
		for sql := range strings.SplitSeq(script, ";;") {
			var effect Effect
			after, effect = after.Apply(Statement{"shop", []byte(sql), vars}, shop{})
			for _, table := range effect.Widened {
				if !(shop{}).Watches(table.Name) {
					t.Errorf("widened %v, which is not watched", table.Name)
				}
			}
		}
		unmarshal(t, marshal(t, after))
		if !bytes.Equal(stored, marshal(t, c)) {
			t.Error("Apply modified its catalog")
		}
	})
}

func BenchmarkApply(b *testing.B) {
	c := newFixture(Server{})
	for i := range 10_000 {
		c.put(c.Table(Name{"shop", "u"}).renamed(Name{"shop", fmt.Sprint("t", i)}))
	}
	c = &Catalog{contents: c.contents}
	for name, sql := range map[string]string{
		"heartbeat": "INSERT INTO beat VALUES (1, UNIX_TIMESTAMP()) ON DUPLICATE KEY UPDATE at = 1",
		"unrelated": "RENAME TABLE other.a TO other.b",
		"alter":     "ALTER TABLE u ADD z INT",
	} {
		b.Run(name, func(b *testing.B) {
			for statement := inShop(sql); b.Loop(); {
				c.Apply(statement, shop{})
			}
		})
	}
}
